#include "gateway/tools/recording.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timer.h"
#include "common/spool.h"
#include "common/wire/gap.h"
#include "gateway/filter/mask.h"
#include "gateway/ledger/collect.h"
#include "gateway/tools/identify.h"
#include "reconcile/plan/account.h"

// Says when a call has left a file that the app cannot use. A fix made as root often does.
// The file tools keep a file's owner, or give it its folder's, so for them only reading counts.

static bool is_in_group(const struct app_user *user, int64_t gid) {
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == gid)
            return true;
    return user->account.gid == gid;
}

// `right` is S_IROTH or S_IWOTH.
static bool has_right(const struct app_user *user, json_object *status, int64_t right) {
    int shift = json_get_int(status, "uid") == user->account.uid ? 6
                : is_in_group(user, json_get_int(status, "gid")) ? 3
                                                                 : 0;
    return !user->account.uid || json_get_int(status, "mode") & right << shift;
}

// A new file of its own that is read-only, as git makes them, is meant so.
static bool lacks(const struct app_user *user, json_object *states, int64_t right) {
    json_object *before = json_get(states, "before"), *after = json_get(states, "after");
    return !has_right(user, after, right) &&
           (before ? has_right(user, before, right)
                   : json_get_int(after, "uid") != user->account.uid);
}

// Many servers start as root and then become the user that owns their data.
static struct app_user likely_user(const struct app_user *user, json_object *states) {
    json_object *earlier = json_get(states, json_get(states, "before") ? "before" : "folder");
    if (user->account.uid)
        return *user;
    return (struct app_user){ { (uint32_t)json_get_int(earlier, "uid"),
                                (uint32_t)json_get_int(earlier, "gid") } };
}

// `access` is that of the change's summary. The first needs no user, which is costly to find.
static bool unwritable_is_possible(json_object *access, bool is_command) {
    json_each (item, access)
        if (is_command ||
            !(json_get_int(json_get(json_get(item, "states"), "after"), "mode") & S_IROTH))
            return true;
    return false;
}

static void explain(struct call *call, json_object *item, struct account user, bool is_command,
                    const char *verb) {
    json_object *states = json_get(item, "states"), *after = json_get(states, "after");
    auto_free char *account = account_format(user);
    auto_free char *remedy =
        is_command ? xformat("chown that, or run such commands with user: \"%s\"", account)
                   : xformat("chown that to %s", account);
    call_note(
        call,
        "The app's user (%u) %s %s %s, which belongs to %u:%u with mode %o. If it needs to, %s.",
        user.uid, json_get(states, "before") ? "can no longer" : "cannot", verb,
        json_get_text_or(item, "path", ""), (unsigned)json_get_int(after, "uid"),
        (unsigned)json_get_int(after, "gid"), (unsigned)json_get_int(after, "mode"), remedy);
}

// Sets `unwritable` in the result's `change`, and adds a note.
static void unwritable_report(struct call *call, json_object *access, bool is_command,
                              const struct app_user *user) {
    auto_json *paths = json_new_array();
    json_each (item, access) {
        json_object *states = json_get(item, "states");
        struct app_user likely = likely_user(user, states);
        bool lacks_reading = lacks(&likely, states, S_IROTH);
        if (!lacks_reading && !(is_command && lacks(&likely, states, S_IWOTH)))
            continue;
        if (!json_length(paths))
            explain(call, item, likely.account, is_command, lacks_reading ? "read" : "write");
        json_push(paths, json_object_get(json_get(item, "path")));
    }
    json_set_shared(json_get(call->result, "change"), "unwritable",
                    json_length(paths) ? paths : NULL);
}

enum { LONGEST_WORDS = 1000, STORING_SECONDS = 30, SHORTEST_STORING = 3 };

static void write_label(const struct call *call, struct wire_out *record) {
    auto_json *label = json_new_object();
    json_set_text(label, "key", call->caller->key->name);
    json_set_text(label, "tool", call->tool->name);
    json_set_text(label, "undoes", json_get_text(call->arguments, "change_id"));
    json_set_shared(label, "irreversible", json_get(call->arguments, argument_irreversible.name));
    for (const char *const *name = WORDS("command", "path", "reason"); *name; name++) {
        const char *value = json_get_text(call->arguments, *name);
        auto_free char *masked =
            value ? (text_is(*name, "command") ? arguments_show_command : mask_prose)(value) : NULL;
        if (masked)
            json_set(label, *name, json_new_bytes(masked, strnlen(masked, LONGEST_WORDS)));
    }
    wire_put_text(record, TAG_TEXT, json_line(label));
}

// Writes nothing if the request cannot reach a file of the app's.
static void write_roots(const struct call *call, enum wire_type type, const struct wire_out *fields,
                        struct wire_out *record) {
    const struct mounts *mounts = &call->session->blueprint->mounts;
    if (roles[call->session->role].joins_processes) {
        if (type == WIRE_START || wire_number(wire_written(fields), TAG_IN_APP))
            wire_put_text(record, TAG_ROOT, "/");
        return;
    }
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount->target && !mount->read_only && !mount->is_indirect)
            wire_put_text(record, TAG_ROOT, mount->target);
    }
}

// A sandbox has some mounts at other paths than the app.
static void write_skipped(const struct blueprint *blueprint, const char *path,
                          struct wire_out *record) {
    if (roles[blueprint->role].joins_processes) {
        wire_put_text(record, TAG_EXCLUDE, path);
        return;
    }
    const struct mount *holder = mounts_at_path(&blueprint->mounts, path);
    for (size_t i = 0; i < blueprint->mounts.count; i++) {
        const struct mount *mount = &blueprint->mounts.items[i];
        auto_free char *target =
            mount->target && (mount == holder || path_within(mount->path, path))
                ? path_clean(mount->target, mount == holder ? path_below(path, mount->path) : "")
                : NULL;
        wire_put_text(record, TAG_EXCLUDE, target);
    }
}

static int go_unrecorded(struct call *call, const char *why, struct error *err) {
    json_set_text(call->result, "unrecorded", why);
    return call->session->blueprint->spec.undo == UNDO_REQUIRED
               ? error_set(err, ERR_NOT_UNDOABLE,
                           "sandbox.undo is required, but %s. The file tools still work", why)
               : 0;
}

int recording_ask(struct call *call, enum wire_type type, struct wire_out *fields,
                  struct error *err) {
    const struct session *session = call->session;
    const struct spec *spec = &session->blueprint->spec;
    auto_wire record = { 0 };
    wire_append(fields, session->pins.data, session->pins.length);
    wire_put_number(fields, TAG_GUARDS_DISK, spec->undo != UNDO_OFF && !session->gap);
    write_roots(call, type, fields, &record);
    if (!record.length)
        return 0;
    if (spec->undo == UNDO_OFF)
        return go_unrecorded(call, "sandbox.undo is off", err);
    if (type == WIRE_START && session->gap)
        return go_unrecorded(call, gap_explain(session->gap), err);
    wire_put_text(&record, TAG_CHANGE, change_id_new(call->app->lineage).text);
    wire_put_text(&record, TAG_OWNER, store_id(call->services.ledger->store));
    wire_put_number(&record, TAG_MAX, call->services.ledger->keep_size);
    wire_put_number(&record, TAG_REQUIRED,
                    spec->undo == UNDO_REQUIRED ||
                        !json_get_bool(call->arguments, argument_irreversible.name));
    for (size_t i = 0; i < spec->undo_skip.count; i++)
        write_skipped(session->blueprint, spec->undo_skip.items[i], &record);
    write_label(call, &record);
    wire_put(fields, TAG_RECORD, record.data, record.length);
    return 0;
}

char *recording_explain_refusal(const struct call *call, struct wire_view reply) {
    struct wire_view refusal = wire_get(reply, TAG_REFUSED);
    enum wire_gap gap = (enum wire_gap)wire_count(refusal, TAG_GAP, GAP_COUNT);
    auto_free char *path = wire_text(refusal, TAG_PATH);
    if (!gap)
        return NULL;
    const char *what = *path ? text_make_printable(path) : "a file";
    if (gap == GAP_PINNED || gap == GAP_DISK_FLOOR)
        return xformat("A write to %.300s was refused, since %s.", what, gap_explain(gap));
    return xformat("A write to %.300s was refused, since it could not be undone: %s. %s", what,
                   gap_explain(gap),
                   call->session->blueprint->spec.undo == UNDO_REQUIRED
                       ? "sandbox.undo is required, so only the app's owner can allow it, with the "
                         "label sandbox.undo-skip."
                       : "To write it anyway, repeat the call with irreversible: true "
                         "(--irreversible).");
}

void recording_describe(json_object *described, const struct change *change,
                        const char *reason_name) {
    json_set_text(described, "id", change->id);
    json_set_int(described, "files", change->files);
    json_set_shared(described, "paths", change->paths);
    json_set_bool(described, "undoable", !change->why_not);
    json_set_text(described, reason_name, change->why_not);
}

struct reporting {
    struct op op;
    struct op *step, *deadline;
    struct call *call;
    void (*then)(struct call *call);
    char id[CHANGE_ID_LENGTH + 1];
    char *failure;        // to collect it
    struct change change; // whose row it keeps
};

static void reporting_free(struct op *op) {
    struct reporting *reporting = CONTAINER_OF(op, struct reporting, op);
    op_cancel(&reporting->step);
    op_cancel(&reporting->deadline);
    free(reporting->failure);
    json_object_put(reporting->change.row);
    free(reporting);
}

static void finish(void *owner) {
    struct reporting *reporting = owner;
    struct call *call = reporting->call;
    void (*then)(struct call * call) = reporting->then;
    if (!json_get(call->result, "change")) {
        json_object *change = json_set_object(call->result, "change");
        json_set_text(change, "id", reporting->id);
        json_set_bool(change, "undoable", false);
        json_set_format(
            change, "reason", "it is not stored yet%s%s; sandbox_changes lists it once it is",
            reporting->failure ? ": " : "", reporting->failure ? reporting->failure : "");
    }
    op_cancel(&call->step);
    then(call);
}

static void on_app_user(void *owner, const struct app_user *user, const struct error *err) {
    struct reporting *reporting = owner;
    if (user)
        unwritable_report(reporting->call, reporting->change.access, reporting->change.is_command,
                          user);
    finish(reporting);
}

static void on_row(void *owner, json_object *rows, const struct error *err) {
    struct reporting *reporting = owner;
    struct call *call = reporting->call;
    const struct change *change = &reporting->change;
    reporting->change = change_of(json_object_get(json_at(rows, 0)));
    if (change->is_collected)
        recording_describe(json_set_object(call->result, "change"), change, "reason");
    if (!change->is_collected || change->undoes || !call->session ||
        !unwritable_is_possible(change->access, change->is_command))
        finish(reporting);
    else if (identify_kept(call))
        on_app_user(reporting, identify_kept(call), NULL);
    else
        identify_server(call, &reporting->step, on_app_user, reporting);
}

static void on_collected(void *owner, const struct error *err) {
    struct reporting *reporting = owner;
    auto_json *ids = json_new_array();
    json_push_text(ids, reporting->id);
    reporting->failure = xstrdup(err ? err->text : NULL);
    ledger_list(reporting->call->services.ledger, &reporting->step, reporting->call->app->lineage,
                &(struct change_search){ 1, ids }, on_row, reporting);
}

void recording_report(struct call *call, struct wire_view reply, void (*then)(struct call *call)) {
    char id[CHANGE_ID_LENGTH + 1];
    if (!spool_read_id(id, wire_get(reply, TAG_CHANGE))) {
        json_set_text(call->result, "unrecorded",
                      gap_explain((enum wire_gap)wire_count(reply, TAG_GAP, GAP_COUNT)));
        then(call);
        return;
    }
    struct reporting *reporting = xalloc(sizeof *reporting);
    *reporting = (struct reporting){ .call = call, .then = then };
    op_begin(&reporting->op, &call->step, reporting_free);
    op_cancel(&call->timer);
    memcpy(reporting->id, id, sizeof id);
    // The job has ended, and what it left running is not the caller's to lose.
    call->owns_job = false;
    double wait = call->answer_by > 0
                      ? MIN(MAX(call->answer_by - timer_now(), SHORTEST_STORING), STORING_SECONDS)
                      : STORING_SECONDS;
    timer_start(&reporting->deadline, wait, finish, reporting);
    if (call->session)
        collect_spool(call->session, &reporting->step, on_collected, reporting);
    else
        on_collected(reporting, NULL);
}
