#include "gateway/tools/copies/copier.h"

#include "base/path.h"
#include "base/timer.h"
#include "base/units.h"
#include "common/wire/paths.h"
#include "gateway/copies/guard.h"
#include "gateway/procedures/procedures.h"

static const double USUAL_PAUSE = 10, LONGEST_COPY = 24 * 3600, GUARD_MARGIN = 2;

const struct argument argument_max_pause = {
    "max_pause_seconds", ARGUMENT_NUMBER, "Default 10.", 0.001, 600, .audited = AUDITED_AS_NAME
};

static json_object *sources_of(const struct call *call) {
    return json_get(call->memory, "sources");
}

int64_t copier_total(const struct call *call) {
    int64_t total = 0;
    json_each (source, sources_of(call))
        total += json_get_int(source, "size");
    return total;
}

static int64_t size_before(const struct call *call) {
    int64_t size = 0;
    for (size_t i = 0; i < call->position.item; i++)
        size += json_get_int(json_at(sources_of(call), i), "size");
    return size;
}

static void on_progress(void *owner, int64_t bytes) {
    struct call *call = owner;
    if (procedure_is_asked_to_stop(call) && !json_get(call->memory, "is_committed"))
        json_set_bool(call->scratch, "is_stopping", true);
    procedure_tell_bytes(call, size_before(call) + bytes, copier_total(call));
}

// The caller frees it.
static char *mount_point(json_object *source) {
    return xformat(PATH_SOURCES "/%d", (int)json_get_int(source, "number"));
}

static void add_source(json_object *mounts, json_object *source, bool read_only) {
    auto_free char *target = mount_point(source);
    const char *root = json_get_text(source, "root");
    json_object *mount =
        chore_add_mount(mounts, root ? "bind" : "volume",
                        root ? root : json_get_text(source, "volume"), target, read_only);
    if (!root && *json_get_text_or(source, "subpath", ""))
        json_set_shared(json_get(mount, "VolumeOptions"), "Subpath", json_get(source, "subpath"));
}

static void list_pausable(const struct call *call, struct strings *ids) {
    json_each (writer, json_get(call->memory, "writers"))
        if (!json_get_bool(writer, "was_paused"))
            strings_add(ids, json_get_text(writer, "id"));
}

// The pages that it writes would count against a limit on its memory, and slow it while apps wait.
static void open_chore(struct call *call) {
    auto_json *mounts = json_new_array(), *settings = json_new_object();
    auto_strings ids = { 0 };
    auto_buf pauses = { 0 };
    int64_t number = 0;
    json_each (source, sources_of(call)) {
        json_set_int(source, "number", number++);
        add_source(mounts, source,
                   !text_is(json_get_text(call->memory, "purpose"), SOURCES_FOR_RESTORE));
    }
    json_each (name, json_get(call->memory, "targets")) {
        auto_free char *target = xformat(PATH_COPIES "/%s", json_as_text(name));
        chore_add_mount(mounts, "volume", json_as_text(name), target, false);
    }
    list_pausable(call, &ids);
    for (size_t i = 0; i < ids.count; i++)
        buf_join(&pauses, " ", ids.items[i]);
    json_set_int(settings, "Memory", 0);
    json_set_words(settings, "CapAdd", WORDS("LEASE"));
    chore_open(call->services.chores, &call->companion,
               &(struct chore_request){ json_get_text(call->memory, "copier_image"), mounts,
                                        settings, buf_text(&pauses), on_progress });
}

static void ask(struct call *call, enum wire_type type, struct wire_out *fields, double seconds,
                chore_done *done) {
    json_object *source = stages_item(call);
    if (!call->companion)
        open_chore(call);
    const char *root = json_get_text(source, "root");
    auto_free char *point = mount_point(source),
                   *path = path_clean(point, root ? path_below(json_get_text(source, "place"), root)
                                                  : ".");
    if (source) {
        wire_put_text(fields, TAG_PATH, path);
        wire_put_text(fields, TAG_ROOT, point);
    }
    chore_ask(call->companion, type, fields, seconds, done, call);
}

static void put_copy(struct wire_out *fields, const char *copy) {
    auto_free char *path = copy ? xformat(PATH_COPIES "/%s", copy) : NULL;
    wire_put_text(fields, TAG_NAME, path);
}

void copier_ask(struct call *call, enum wire_type type, const char *copy, chore_done *done) {
    auto_wire fields = { 0 };
    put_copy(&fields, copy);
    wire_put_text(&fields, TAG_JOB, call->job_id);
    ask(call, type, &fields, LONGEST_COPY, done);
}

// A chore that has lost its stream is of no more use, and the stage is repeated with another.
void copier_on_done(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    if (err && err->kind == ERR_DISCONNECTED)
        op_cancel(&call->companion);
    if (err && err->kind != ERR_DISCONNECTED && stages_item(call))
        source_refuse(call, stages_item(call), err->kind, err->text);
    else if (!err && procedure_is_asked_to_stop(call) && json_get(call->scratch, "is_stopping"))
        stages_refuse(call, ERR_DENIED, "the call was stopped");
    else
        stages_on_done(call, err);
}

void copier_close(struct call *call) {
    if (call->companion)
        chore_finish(call->companion, stages_on_done, call);
    else
        stages_next(call);
}

static void on_measured(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    json_object *source = stages_item(call);
    auto_free char *kind = wire_text(reply, TAG_KIND);
    if (source && !err) {
        json_set_text(source, "kind", kind);
        json_set_int(source, "size", wire_number(reply, TAG_SIZE));
    }
    json_set_int(call->scratch, "free_disk", wire_number(reply, TAG_FREE));
    json_set_int(call->scratch, "free_memory", wire_number(reply, TAG_MAX_MEMORY));
    copier_on_done(call, reply, err);
}

static void measure(struct call *call) {
    copier_ask(call, WIRE_MEASURE, NULL, on_measured);
}

static bool measures_only_the_host(struct call *call) {
    return !json_length(sources_of(call)) &&
           text_is(json_get_text(call->memory, "purpose"), SOURCES_FOR_CLONE);
}

static void check_fit(struct call *call) {
    json_object *largest = NULL, *sources = sources_of(call);
    for (size_t i = json_length(sources); i-- > 0;) {
        if (text_is(json_get_text(json_at(sources, i), "kind"), "other"))
            json_object_array_del_idx(sources, i, 1);
        else if (json_get_int(json_at(sources, i), "size") >= json_get_int(largest, "size"))
            largest = json_at(sources, i);
    }
    int64_t total = copier_total(call), room = json_get_int(call->memory, "room"),
            disk = json_get_int(call->scratch, "free_disk");
    bool is_over_limit = json_get(call->memory, "room") && total > room;
    auto_free char *why = xformat(
        "it takes %s of the copy's %s, and %s %s",
        units_format_size(json_get_int(largest, "size")).text, units_format_size(total).text,
        units_format_size(MAX(is_over_limit ? room : disk, 0)).text,
        is_over_limit ? "of --snapshot-size is left, unless snapshots are removed"
                      : "of the disk is free above its floor");
    if (largest && (is_over_limit || total > disk))
        source_refuse(call, largest, ERR_TOO_LARGE, why);
    else
        stages_next(call);
}

const struct sequence copier_measuring = { (const struct stage[]){
    { measure, "sources" },
    { measure, .applies = measures_only_the_host },
    { check_fit },
    { 0 },
} };

static void mirror(struct call *call, double seconds, chore_done *done) {
    json_object *source = stages_item(call);
    int64_t others = copier_total(call) - json_get_int(source, "size");
    auto_wire fields = { 0 };
    put_copy(&fields, json_get_text(source, "copy"));
    wire_put_number(&fields, TAG_OFFSET, (int64_t)call->position.item);
    wire_put_number(&fields, TAG_MAX,
                    json_get(call->memory, "room")
                        ? MAX(json_get_int(call->memory, "room") - others, 1)
                        : INT64_MAX);
    wire_put_number(&fields, TAG_RUNNING, done == copier_on_done);
    wire_put_number(&fields, TAG_TIMEOUT_MS, (int64_t)(seconds * 1000) + 1);
    ask(call, WIRE_MIRROR, &fields, seconds + (seconds < LONGEST_COPY ? 0.5 : 0), done);
}

static void pass_first(struct call *call) {
    mirror(call, LONGEST_COPY, copier_on_done);
}

static bool has_running_writer(struct call *call) {
    json_each (writer, json_get(call->memory, "writers"))
        if (json_get_bool(writer, "was_running"))
            return true;
    return false;
}

const struct sequence copier_passing_first = { (const struct stage[]){
    { pass_first, "sources", has_running_writer },
    { 0 },
} };

// From the first pause to the last unpause a failure is only noted, so that nothing stays paused.

static double longest_pause(const struct call *call) {
    return json_get(call->arguments, argument_max_pause.name)
               ? json_get_number(call->arguments, argument_max_pause.name)
               : USUAL_PAUSE;
}

static double time_paused(const struct call *call) {
    return json_get(call->scratch, "paused_at")
               ? timer_now() - json_get_number(call->scratch, "paused_at")
               : 0;
}

static void note_failure(struct call *call, enum error_kind kind, const char *text,
                         json_object *source) {
    if (json_get(call->scratch, "mishap"))
        return;
    json_object *mishap = json_set_object(call->scratch, "mishap");
    json_set_int(mishap, "kind", kind);
    json_set_text(mishap, "text", text);
    json_set_shared(mishap, "source", source);
}

static bool goes_well(struct call *call) {
    return !json_get(call->scratch, "mishap");
}

static void on_ready(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    json_object_object_del(call->scratch, "mishap");
    json_object_object_del(call->scratch, "paused_at");
    copier_on_done(call, reply, err);
}

// So that no app waits for a container to start.
static void ready_chore(struct call *call) {
    copier_ask(call, WIRE_HELLO, NULL, on_ready);
}

static void on_before(struct call *call, json_object *app) {
    json_object *writer = stages_item(call);
    json_set_int(writer, "started", container_time(app, "StartedAt"));
    json_set_bool(writer, "is_to_pause", container_state(app) == STATE_RUNNING);
    stages_next(call);
}

static void look_before(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_before);
}

static bool is_to_pause(struct call *call) {
    return json_get_bool(stages_item(call), "is_to_pause");
}

static void start_guard(struct call *call) {
    auto_strings ids = { 0 };
    struct error err;
    json_each (writer, json_get(call->memory, "writers"))
        if (json_get_bool(writer, "is_to_pause"))
            strings_add(&ids, json_get_text(writer, "id"));
    if (ids.count && stages_failed(call, guard_start(&call->timer, &ids,
                                                     longest_pause(call) + GUARD_MARGIN, &err) < 0
                                             ? &err
                                             : NULL))
        return;
    if (ids.count)
        json_set_number(call->scratch, "paused_at", timer_now());
    stages_next(call);
}

static void on_paused(void *owner, const struct docker_reply *reply, const struct error *err) {
    if (err)
        note_failure(owner, ERR_CONFLICT, err->text, NULL);
    stages_next(owner);
}

static void pause_writer(struct call *call) {
    if (goes_well(call))
        docker_control(call->services.site->docker, &call->step,
                       json_get_text(stages_item(call), "id"), "pause", on_paused, call);
    else
        stages_next(call);
}

static void on_passed(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    if (time_paused(call) > longest_pause(call)) {
        auto_free char *why = xformat(
            "the apps would have been paused for over %g s, so they go on. Try when they write "
            "less, or raise max_pause_seconds",
            longest_pause(call));
        note_failure(call, ERR_UNAVAILABLE, why, stages_item(call));
    } else if (err) {
        note_failure(call, err->kind == ERR_DISCONNECTED ? ERR_CONFLICT : err->kind, err->text,
                     stages_item(call));
    } else {
        json_set_int(stages_item(call), "size", wire_number(reply, TAG_SIZE));
    }
    if (err && err->kind == ERR_DISCONNECTED)
        op_cancel(&call->companion);
    stages_next(call);
}

static void pass_last(struct call *call) {
    mirror(call,
           json_get(call->scratch, "paused_at") ? MAX(longest_pause(call) - time_paused(call), 0)
                                                : LONGEST_COPY,
           on_passed);
}

// It fails for one that is not paused, as when someone else has let it run meanwhile.
static void on_unpaused(void *owner, const struct docker_reply *reply, const struct error *err) {
    if (err && err->kind != ERR_DISCONNECTED)
        note_failure(owner, ERR_CONFLICT, "an app did not stay paused", NULL);
    stages_on_done(owner, err && err->kind == ERR_DISCONNECTED ? err : NULL);
}

void copier_unpause(struct call *call) {
    if (json_get_bool(stages_item(call), "was_paused"))
        stages_next(call);
    else
        docker_control(call->services.site->docker, &call->step,
                       json_get_text(stages_item(call), "id"), "unpause", on_unpaused, call);
}

// Only a gateway that has taken the procedure up has made no census for it.
bool copier_may_have_paused(struct call *call) {
    return !json_get(call->scratch, "listed");
}

static void end_pause(struct call *call) {
    json_set_int(call->result, "paused_ms", (int64_t)(time_paused(call) * 1000));
    json_object_object_del(call->scratch, "paused_at");
    stages_next(call);
}

static void on_after(struct call *call, json_object *app) {
    json_object *writer = stages_item(call);
    if (container_state(app) == STATE_PAUSED && is_to_pause(call))
        op_cancel(&call->timer); // so the guard tries too
    if (app && container_time(app, "StartedAt") != json_get_int(writer, "started"))
        note_failure(call, ERR_CONFLICT, "an app was started during the copy", NULL);
    stages_next(call);
}

static void look_after(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_after);
}

// An app that keeps crashing cannot be paused, and is caught between two runs.
static void weigh_mishap(struct call *call) {
    enum { MAX_TRIES = 8 };
    json_object *mishap = json_get(call->scratch, "mishap");
    enum error_kind kind = (enum error_kind)json_get_int(mishap, "kind");
    int64_t tries = json_get_int(call->scratch, "tries") + 1;
    guard_dismiss(&call->timer);
    json_set_int(call->scratch, "tries", mishap ? tries : 0);
    if (!mishap)
        stages_next(call);
    else if (kind == ERR_CONFLICT && tries < MAX_TRIES)
        stages_repeat_part(call);
    else if (json_get(mishap, "source"))
        source_refuse(call, json_get(mishap, "source"), kind, json_get_text(mishap, "text"));
    else
        stages_refuse(call, ERR_UNAVAILABLE,
                      "the apps could not be held still for the copy: %s. Stop them first",
                      json_get_text(mishap, "text"));
}

static bool has_sources(struct call *call) {
    return json_length(sources_of(call));
}

const struct sequence copier_passing_last = { (const struct stage[]){
    { ready_chore, .applies = has_sources },
    { look_before, "writers" },
    { start_guard },
    { pause_writer, "writers", is_to_pause },
    { pass_last, "sources", goes_well },
    { copier_unpause, "writers", is_to_pause },
    { end_pause },
    { look_after, "writers" },
    { weigh_mishap },
    { 0 },
} };
