#include "gateway/tools/control/rollback.h"

#include "base/alloc.h"
#include "base/text.h"
#include "gateway/call/inner.h"
#include "gateway/tools/table.h"

enum { MAX_CHANGES = 50, SHORTEST_WAIT = 3 };

const struct argument argument_undo_on_failure = {
    "undo_on_failure", ARGUMENT_LIST,
    .help = "IDs of changes. If the app does not become ready, they are undone and the action is "
            "repeated."
};

struct checking {
    void (*then)(struct call *call);
};

static json_object *asked_ids(const struct call *call) {
    return json_get(call->arguments, argument_undo_on_failure.name);
}

static json_object *find_row(json_object *rows, const char *id) {
    json_each (row, rows)
        if (text_is(json_get_text(row, "id"), id))
            return row;
    return NULL;
}

static void on_rows(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_each (id, asked_ids(call)) {
        json_object *row = find_row(rows, json_as_text(id));
        if (!row || ledger_why_not(row)) {
            call_refuse(
                call, row ? ERR_CHANGED_SINCE : ERR_NOT_FOUND,
                "nothing was done, since change %.40s of undo_on_failure cannot be undone: %s",
                json_as_text(id), row ? ledger_why_not(row) : "this app has no such change");
            return;
        }
    }
    // They are undone newest first, however they were given.
    json_object *sorted = json_set_array(call->arguments, argument_undo_on_failure.name);
    json_each (row, rows)
        json_push(sorted, json_object_get(json_get(row, "id")));
    ((struct checking *)call->state)->then(call);
}

void rollback_check(struct call *call, void (*then)(struct call *call)) {
    auto_strings ids = { 0 };
    json_each (item, asked_ids(call))
        strings_split(&ids, json_as_text(item));
    const char *action = json_get_text(call->arguments, "action");
    if (!ids.count) {
        json_object_object_del(call->arguments, argument_undo_on_failure.name);
        then(call);
    } else if (ids.count > MAX_CHANGES ||
               !text_is_one_of(action, WORDS("start", "restart", "signal"))) {
        call_refuse(
            call, ERR_INVALID,
            "undo_on_failure takes up to %d changes, for the actions start, restart and signal",
            MAX_CHANGES);
    } else if (json_get(call->arguments, "wait_seconds") &&
               json_get_number(call->arguments, "wait_seconds") < SHORTEST_WAIT) {
        call_refuse(call, ERR_INVALID,
                    "with undo_on_failure, wait_seconds must be at least %d, or a sound app would "
                    "seem to fail",
                    SHORTEST_WAIT);
    } else {
        struct lineage lineage = lineage_of_entry(call->app);
        ((struct checking *)call_new_state(call, sizeof(struct checking), NULL))->then = then;
        json_set_words(call->arguments, argument_undo_on_failure.name,
                       (const char *const *)ids.items);
        ledger_list(call->services.ledger, &call->step, &lineage, asked_ids(call), MAX_CHANGES,
                    on_rows, call);
    }
}

static void on_repeated(void *owner, json_object *second, const struct error *err) {
    struct call *call = owner;
    if (err) {
        call_note(call, "The action could not be repeated: %s.", err->text);
        call_succeed(call);
        return;
    }
    json_object *first = call->result;
    call->result = json_object_get(second);
    json_set_shared(call->result, "undone", json_get(first, "undone"));
    json_object_object_del(first, "undone");
    json_set(call->result, "first", first);
    call_note(call, "The app did not become ready, as `first` shows, so changes were undone and "
                    "the action was repeated.");
    call_succeed(call);
}

static void repeat(struct call *call) {
    auto_json *arguments = json_new_object();
    for (const char *const *name = WORDS("action", "signal", "check", "wait_seconds"); *name;
         name++)
        json_set_shared(arguments, *name, json_get(call->arguments, *name));
    // A signal that ended the app cannot be sent again.
    if (json_get(arguments, "signal") &&
        !text_is(json_get_text(call->result, "state"), "running")) {
        json_set_text(arguments, "action", "restart");
        json_object_object_del(arguments, "signal");
    }
    inner_start(
        call, &call->step,
        &(struct inner_request){ &tool_control_app, call->app, arguments, on_repeated, call });
}

static void undo_next(struct call *call);

static void on_undone(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    json_object *undone = json_get(call->result, "undone");
    if (!err) {
        json_push(undone, json_object_get(json_get(result, "undone")));
        undo_next(call);
        return;
    }
    call_note(call, "Change %s could not be undone, so the action was not repeated: %s.",
              json_as_text(json_at(asked_ids(call), json_length(undone))), err->text);
    call_succeed(call);
}

static void undo_next(struct call *call) {
    json_object *id = json_at(asked_ids(call), json_length(json_get(call->result, "undone")));
    if (!id) {
        repeat(call);
        return;
    }
    auto_json *arguments = json_new_object();
    json_set_shared(arguments, "change_id", id);
    json_set_text(arguments, "reason", "the app did not become ready");
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_undo, call->app, arguments, on_undone, call });
}

void rollback_if_unready(struct call *call, enum readiness readiness) {
    if (!asked_ids(call)) {
        call_succeed(call);
        return;
    }
    json_set_array(call->result, "undone");
    if (readiness == READINESS_UNKNOWN)
        call_note(call, "Nothing was undone, since the check could not be made.");
    if (readiness == READINESS_UNREADY)
        undo_next(call);
    else
        call_succeed(call);
}
