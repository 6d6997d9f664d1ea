#include "gateway/tools/recording.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/timer.h"
#include "changes/spool.h"
#include "gateway/changes/collect.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/identify.h"
#include "gateway/tools/unwritable.h"

enum { LONGEST_WORDS = 1000, STORING_SECONDS = 30, SHORTEST_STORING = 3 };

static void write_label(const struct call *call, struct wire_out *record) {
    auto_json *label = json_new_object();
    json_set_text(label, "key", call->caller->key->name);
    json_set_text(label, "tool", call->tool->name);
    json_set_text(label, "undoes", json_get_text(call->arguments, "change_id"));
    for (const char *const *name = WORDS("command", "path", "reason"); *name; name++) {
        const char *value = json_get_text(call->arguments, *name);
        auto_free char *start = value ? xstrndup(value, strnlen(value, LONGEST_WORDS)) : NULL;
        auto_free char *masked = start ? mask_text(start) : NULL;
        json_set_text(label, *name, masked);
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

int recording_ask(struct call *call, enum wire_type type, struct wire_out *fields,
                  struct error *err) {
    const struct blueprint *blueprint = call->session->blueprint;
    bool is_required =
        blueprint->spec.undo == UNDO_REQUIRED && !json_get_bool(call->arguments, "force");
    const char *why_not =
        blueprint_why_unrecorded(blueprint, type == WIRE_START, call_is_in_app(call));
    auto_wire record = { 0 };
    write_roots(call, type, fields, &record);
    if (!record.length)
        return 0;
    if (why_not) {
        json_set_text(call->result, "unrecorded", why_not);
        return is_required
                   ? error_set(err, ERR_FORBIDDEN, "sandbox.undo is required, but %s", why_not)
                   : 0;
    }
    struct lineage lineage = lineage_of_entry(call->app);
    wire_put_text(&record, TAG_CHANGE, change_id_new(&lineage).text);
    wire_put_number(&record, TAG_REQUIRED, is_required);
    write_label(call, &record);
    wire_put(fields, TAG_RECORD, record.data, record.length);
    return 0;
}

void recording_describe(json_object *described, json_object *row, const char *reason_name) {
    json_object *summary = json_get(row, "summary");
    json_set_shared(described, "id", json_get(row, "id"));
    json_set_shared(described, "files", json_get(summary, "files"));
    json_set_shared(described, "paths", json_get(summary, "paths"));
    json_set_bool(described, "undoable", !ledger_why_not(row));
    json_set_text(described, reason_name, ledger_why_not(row));
}

struct reporting {
    void (*then)(struct call *call);
    char id[CHANGE_ID_LENGTH + 1];
    char *failure; // of the sweep
    json_object *access;
};

static void reporting_clear(void *state) {
    struct reporting *reporting = state;
    free(reporting->failure);
    json_object_put(reporting->access);
}

static void finish(void *owner) {
    struct call *call = owner;
    struct reporting *reporting = call->state;
    op_cancel(&call->step);
    op_cancel(&call->timer);
    if (!json_get(call->result, "change")) {
        json_object *change = json_set_object(call->result, "change");
        json_set_text(change, "id", reporting->id);
        json_set_bool(change, "undoable", false);
        json_set_format(
            change, "reason", "it is not stored yet%s%s; sandbox_changes lists it once it is",
            reporting->failure ? ": " : "", reporting->failure ? reporting->failure : "");
    }
    reporting->then(call);
}

static void on_app_user(struct call *call, const struct app_user *user, bool is_guess,
                        const struct error *err) {
    if (user && !is_guess) {
        call->session->app_user = *user;
        call->session->has_app_user = true;
    }
    if (user)
        unwritable_report(call, ((struct reporting *)call->state)->access, user);
    finish(call);
}

static void on_row(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    struct reporting *reporting = call->state;
    json_object *row = json_get_int(json_at(rows, 0), "is_collected") ? json_at(rows, 0) : NULL;
    if (row)
        recording_describe(json_set_object(call->result, "change"), row, "reason");
    reporting->access = json_object_get(json_get(json_get(row, "summary"), "access"));
    // The file tools keep a file's owner, or give it its folder's.
    if (!json_length(reporting->access) || !json_get(json_get(row, "label"), "command"))
        finish(call);
    else if (call->session->has_app_user)
        on_app_user(call, &call->session->app_user, true, NULL);
    else
        identify_start(call, false, on_app_user);
}

static void on_swept(void *owner, const struct error *err) {
    struct call *call = owner;
    struct reporting *reporting = call->state;
    struct lineage lineage = lineage_of_entry(call->app);
    auto_json *ids = json_new_array();
    json_push_text(ids, reporting->id);
    reporting->failure = xstrdup(err ? err->text : NULL);
    ledger_list(call->services.ledger, &call->step, &lineage, ids, 1, on_row, call);
}

void recording_report(struct call *call, struct wire_view reply, void (*then)(struct call *call)) {
    char id[CHANGE_ID_LENGTH + 1];
    if (wire_number(reply, TAG_RUNNING) || wire_number(reply, TAG_HAS_CHILDREN))
        call->session->has_lasting_record |= !json_get(call->result, "unrecorded");
    if (wire_number(reply, TAG_REFUSED))
        call_note(
            call,
            "A write failed since it could not be recorded, which sandbox.undo=required demands.");
    if (!spool_read_id(id, wire_get(reply, TAG_CHANGE))) {
        json_set_text(call->result, "unrecorded",
                      intake_explain_gap((enum wire_gap)wire_count(reply, TAG_GAP, GAP_DAMAGED)));
        then(call);
        return;
    }
    struct reporting *reporting = call_new_state(call, sizeof *reporting, reporting_clear);
    reporting->then = then;
    memcpy(reporting->id, id, sizeof id);
    // The job has ended, and what it left running is not the caller's to lose.
    call->owns_job = false;
    double wait = call->answer_by > 0
                      ? MIN(MAX(call->answer_by - timer_now(), SHORTEST_STORING), STORING_SECONDS)
                      : STORING_SECONDS;
    timer_start(&call->timer, wait, finish, call);
    collect_sweep(call->session, &call->step, on_swept, call);
}
