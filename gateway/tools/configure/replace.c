#include "gateway/tools/configure/replace.h"

#include "base/path.h"
#include "gateway/configure/recreate.h"
#include "gateway/filter/mask.h"
#include "gateway/history/rows.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/control/act.h"
#include "gateway/tools/copies/layer_files.h"
#include "reconcile/plan/identity.h"
#include "reconcile/steps.h"

enum { MAX_REPEATS = 20 };

static const char *member_text(const struct call *call, const char *name) {
    return json_get_text(stages_item(call), name);
}

static struct docker *docker_of(const struct call *call) {
    return call->services.site->docker;
}

static void on_removed(void *owner, const struct docker_reply *reply, const struct error *err) {
    if (!err || err->kind != ERR_CONFLICT || !stages_repeat(owner, MAX_REPEATS))
        stages_on_done(owner, err && err->kind != ERR_NOT_FOUND ? err : NULL);
}

// A controller is usually quicker.
static void on_tidied(void *owner, const struct error *unused) {
    stages_next(owner);
}

bool replace_has_pin(struct call *call) {
    return json_get(stages_item(call), "pin");
}

void replace_pin_image(struct call *call) {
    docker_tag_image(docker_of(call), &call->step, member_text(call, "pin"),
                     member_text(call, "image"), stages_on_answer, call);
}

static void on_volume(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    json_object *volume = stages_item(call), *labels = json_get(reply->json, "Labels");
    if (stages_failed(call, err))
        return;
    bool is_ours =
        !json_first_member(json_get(reply->json, "Options")) &&
        text_is(json_get_text(reply->json, "Driver"), "local") &&
        (json_first_member(labels) ? json_object_equal(labels, json_get(volume, "labels"))
                                   : !json_first_member(json_get(volume, "labels")));
    json_set_bool(volume, "is_made", is_ours);
    if (is_ours)
        stages_next(call);
    else
        stages_refuse(call, ERR_CHANGED_SINCE, "someone else has just made a volume %s",
                      json_get_text(volume, "name"));
}

void replace_create_volume(struct call *call) {
    docker_create_volume(docker_of(call), &call->step, member_text(call, "name"),
                         json_get(stages_item(call), "labels"), on_volume, call);
}

// The request of a gateway that has died may still have been under way.
static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    json_object *member = stages_item(call), *request = json_get(member, "request");
    if ((err && err->kind == ERR_CONFLICT && stages_repeat(call, MAX_REPEATS)) ||
        stages_failed(call, err))
        return;
    json_object *entry = json_copy(json_get(member, "entry"));
    json_set_shared(member, "new_id", json_get(reply->json, "Id"));
    json_set_shared(entry, "id", json_get(reply->json, "Id"));
    json_set(member, "new_entry", entry);
    json_each_member (endpoint, json_get(request, "endpoints")) {
        json_object *connection = json_push_object(json_ensure_array(call->scratch, "connections"));
        json_set_shared(connection, "container", json_get(member, "new_id"));
        json_set_text(connection, "network", json_member_key(endpoint));
        json_set_shared(connection, "endpoint", json_member_value(endpoint));
    }
    stages_next(call);
}

static void on_cleared(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (stages_failed(call, err && err->kind == ERR_DISCONNECTED ? err : NULL))
        return;
    auto_json *body = json_copy(json_get(json_get(stages_item(call), "request"), "body"));
    json_object *host = json_get(body, "HostConfig");
    for (const char *const *field = WORDS(RECREATE_JOINS); *field; field++) {
        const char *joined = json_get_text(plan_find_joined(call, host, *field), "new_id");
        if (joined)
            json_set_format(host, *field, "container:%s", joined);
    }
    docker_create(docker_of(call), &call->step, parked_name("new", member_text(call, "id")).text,
                  body, on_created, call);
}

void replace_create(struct call *call) {
    docker_remove(docker_of(call), &call->step, parked_name("new", member_text(call, "id")).text,
                  true, on_cleared, call);
}

void replace_connect(struct call *call) {
    docker_change_network(docker_of(call), &call->step, member_text(call, "network"), "connect",
                          member_text(call, "container"), json_get(stages_item(call), "endpoint"),
                          stages_on_answer, call);
}

static void add_delivery(struct call *call, json_object *archive, bool is_needed) {
    json_object *delivery = json_push_object(json_ensure_array(call->scratch, "deliveries"));
    json_set_text(delivery, "container", member_text(call, "new_id"));
    json_set_shared(delivery, "archive", archive);
    json_set_bool(delivery, "is_needed", is_needed);
}

static void on_carried(struct call *call, json_object *archives, json_object *names,
                       const struct error *err) {
    json_each (archive, err ? NULL : archives)
        add_delivery(call, archive, true);
    stages_on_done(call, err && json_length(names) ? err : NULL);
}

void replace_carry_files(struct call *call) {
    layer_files_fetch(call, stages_item(call), LAYER_CARRIED, on_carried);
}

static bool meets_mount(json_object *member, const char *path) {
    json_each (mount, json_get(member, "mounts"))
        if (path_within(path, json_get_text_or(mount, "path", "/")) ||
            path_within(json_get_text_or(mount, "path", "/"), path))
            return true;
    return false;
}

static void read_kept_archive(struct call *call);

static void on_kept_archive(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    if (!json_length(rows)) {
        stages_on_done(call, err);
        return;
    }
    json_object *archive = json_get(json_at(rows, 0), "data");
    auto_free char *path = layer_files_path(archive);
    if (meets_mount(stages_item(call), path))
        call_note(call,
                  "What the change had kept of %s is not put back, since a mount is there now.",
                  path);
    else
        add_delivery(call, archive, false);
    ++*(size_t *)call->state;
    read_kept_archive(call);
}

static void read_kept_archive(struct call *call) {
    struct change_key key = change_key_of(entry_of(json_get(stages_item(call), "entry")).lineage,
                                          json_get_text(call->memory, "undoes"));
    ledger_read_archive(call->services.ledger, &call->step, &key, *(size_t *)call->state,
                        on_kept_archive, call);
}

void replace_bring_back_files(struct call *call) {
    call_new_state(call, sizeof(size_t), NULL);
    read_kept_archive(call);
}

static void on_delivered(void *owner, const struct error *err) {
    struct call *call = owner;
    bool may_go_on =
        err && err->kind != ERR_DISCONNECTED && !json_get_bool(stages_item(call), "is_needed");
    if (may_go_on)
        call_note(call, "What the change had kept of %s could not be put back: %s.",
                  json_object_get_string(json_get(stages_item(call), "archive")), err->text);
    stages_on_done(call, may_go_on ? NULL : err);
}

void replace_deliver(struct call *call) {
    layer_files_put(call, member_text(call, "container"), json_get(stages_item(call), "archive"),
                    on_delivered);
}

static void refuse_touched(struct call *call) {
    stages_refuse(call, ERR_CHANGED_SINCE,
                  "someone else has removed or renamed a container of %s meanwhile",
                  member_text(call, "name"));
}

// When the Engine restarts, it would start a stopped container that has a policy.
static void hold(struct call *call, json_object *old) {
    if (!text_is(container_name(old), member_text(call, "name")) &&
        !name_is_parked(container_name(old)))
        refuse_touched(call);
    else
        docker_set_restart_policy(docker_of(call), &call->step, container_id(old), NULL,
                                  stages_on_updated, call);
}

void replace_hold_old(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "id"), hold);
}

void replace_stop_old(struct call *call) {
    act_start_on(call, json_get(stages_item(call), "entry"), "stop", act_end_stage);
}

static void give_name(struct call *call, json_object *container, const char *name) {
    if (!container)
        refuse_touched(call);
    else if (text_is(container_name(container), name))
        stages_next(call);
    else
        docker_rename(docker_of(call), &call->step, container_id(container), name, stages_on_answer,
                      call);
}

static void park(struct call *call, json_object *old) {
    give_name(call, old, parked_name("old", member_text(call, "id")).text);
}

static void name_as_app(struct call *call, json_object *container) {
    give_name(call, container, member_text(call, "name"));
}

void replace_park_old(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "id"), park);
}

void replace_name_new(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "new_id"), name_as_app);
}

// A start that fails is for the verdict to weigh.
static void on_new_started(struct call *call, const struct error *err) {
    if (err && err->kind == ERR_CONFLICT)
        json_set_text(stages_item(call), "start_error", err->text);
    stages_on_done(call, err && err->kind != ERR_CONFLICT ? err : NULL);
}

static void start_if_fresh(struct call *call, json_object *new) {
    if (container_time(new, "StartedAt") || !json_get_bool(stages_item(call), "is_to_run"))
        stages_next(call);
    else
        act_start_on(call, json_get(stages_item(call), "new_entry"), "start", on_new_started);
}

void replace_start_new(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "new_id"), start_if_fresh);
}

// Its anonymous volumes stay: the new container has them, or an undo needs them.
void replace_remove_old(struct call *call) {
    docker_remove(docker_of(call), &call->step, member_text(call, "id"), false, on_removed, call);
}

static void remove_sandbox(struct call *call, json_object *sandbox) {
    if (sandbox_app_id(container_name(sandbox), container_labels(sandbox), NULL))
        step_remove(call->services.site, &call->step, sandbox, on_tidied, call);
    else
        stages_next(call);
}

void replace_remove_sandbox(struct call *call) {
    const char *gone = member_text(call, json_get(call->memory, "failure") ? "new_id" : "id");
    if (gone && !json_get_bool(stages_item(call), "is_kept"))
        stages_look(call, docker_inspect, sandbox_name(gone, ROLE_SANDBOX).text, remove_sandbox);
    else
        stages_next(call);
}

// This takes only the anonymous volumes that came about with it.
static void on_new_stopped(struct call *call, const struct error *err) {
    if (stages_failed(call, err && err->kind == ERR_DISCONNECTED ? err : NULL))
        return;
    rows_mark_rolled_back(call->services.history->store, member_text(call, "new_id"));
    docker_remove(docker_of(call), &call->step, member_text(call, "new_id"), true, on_removed,
                  call);
}

static void keep_if_alone(struct call *call, json_object *new) {
    if (container_time(new, "StartedAt")) {
        json_set_bool(stages_item(call), "is_kept", true);
        stages_next(call);
    } else {
        on_new_stopped(call, NULL);
    }
}

static void remove_new(struct call *call, json_object *old) {
    json_set_bool(stages_item(call), "is_old_gone", !old);
    if (!member_text(call, "new_id"))
        docker_remove(docker_of(call), &call->step,
                      parked_name("new", member_text(call, "id")).text, true, on_removed, call);
    else if (old)
        act_start_on(call, json_get(stages_item(call), "new_entry"), "stop", on_new_stopped);
    else
        stages_look(call, docker_inspect, member_text(call, "new_id"), keep_if_alone);
}

// One that has run stays if the old one has gone, since it is all that is left of the app.
void replace_remove_new(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "id"), remove_new);
}

static void unpark(struct call *call, json_object *old) {
    if (name_is_parked(container_name(old)))
        name_as_app(call, old);
    else
        stages_next(call);
}

void replace_name_old(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "id"), unpark);
}

bool replace_has_moved_tag(struct call *call) {
    return json_get(stages_item(call), "tagged_before");
}

void replace_tag_old(struct call *call) {
    docker_tag_image(docker_of(call), &call->step, member_text(call, "tagged_before"),
                     member_text(call, "image"), stages_on_answer, call);
}

void replace_release_old(struct call *call) {
    docker_set_restart_policy(docker_of(call), &call->step, member_text(call, "id"),
                              json_get(stages_item(call), "policy"), stages_on_updated, call);
}

static void start_if_it_ran(struct call *call, json_object *old) {
    json_object *member = stages_item(call);
    if (!old || name_is_parked(container_name(old)) || state_is_up(container_state(old)) ||
        !json_get_bool(member, "was_running") || json_get_bool(call->memory, "keeps_stopped"))
        stages_next(call);
    else
        act_start_on(call, json_get(stages_item(call), "entry"), "start", act_end_stage);
}

void replace_start_old(struct call *call) {
    stages_look(call, docker_inspect, member_text(call, "id"), start_if_it_ran);
}

// The Engine refuses if a container has come to use it.
static void on_volume_removed(void *owner, const struct docker_reply *reply,
                              const struct error *err) {
    stages_on_done(owner, err && err->kind == ERR_DISCONNECTED ? err : NULL);
}

void replace_remove_volume(struct call *call) {
    if (json_get_bool(stages_item(call), "is_made"))
        docker_remove_volume(docker_of(call), &call->step, member_text(call, "name"),
                             on_volume_removed, call);
    else
        stages_next(call);
}
