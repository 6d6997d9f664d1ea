#include "gateway/tools/control/rollback.h"

#include "gateway/call/inner.h"
#include "gateway/tools/table.h"

enum { MAX_CHANGES = 50, SHORTEST_WAIT = 3, LONGEST_DIFF = 1 << 20 };

const struct argument argument_undo_on_failure = {
    "undo_on_failure", ARGUMENT_LIST,
    .help = "IDs of changes. If the app does not become ready, they are undone and the action is "
            "repeated.",
    .audited = AUDITED_AS_SUBJECT
};

struct rollback {
    json_object *rows; // newest first
    size_t done;
    struct undo_input input; // of the previews
    struct buf diff;
    void (*foreseen)(struct call *call, const char *diff);
    void (*undone)(struct call *call);
};

static void rollback_clear(void *state) {
    struct rollback *rollback = state;
    json_object_put(rollback->rows);
    json_object_put(rollback->input.restored_first);
    buf_free(&rollback->diff);
}

static json_object *asked_ids(json_object *arguments) {
    return json_get(arguments, argument_undo_on_failure.name);
}

int rollback_check_arguments(json_object *arguments, struct error *err) {
    auto_strings ids = { 0 };
    json_each (item, asked_ids(arguments))
        strings_split(&ids, json_as_text(item));
    json_object_object_del(arguments, argument_undo_on_failure.name);
    if (!ids.count)
        return 0;
    if (ids.count > MAX_CHANGES ||
        !text_is_one_of(json_get_text(arguments, "action"), WORDS("start", "restart", "signal")))
        return error_set(
            err, ERR_INVALID,
            "undo_on_failure takes up to %d changes, for the actions start, restart and signal",
            MAX_CHANGES);
    if (json_get(arguments, "wait_seconds") &&
        json_get_number(arguments, "wait_seconds") < SHORTEST_WAIT)
        return error_set(err, ERR_INVALID,
                         "with undo_on_failure, wait_seconds must be at least %d, or a sound app "
                         "would seem to fail",
                         SHORTEST_WAIT);
    for (size_t i = 0; i < ids.count; i++)
        json_push_text(json_ensure_array(arguments, argument_undo_on_failure.name),
                       text_lower(ids.items[i]));
    return 0;
}

static const char *current_id(const struct rollback *rollback) {
    return change_of(json_at(rollback->rows, rollback->done)).id;
}

static void call_undo(struct call *call, inner_done *done) {
    const struct rollback *rollback = call->state;
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "change_id", current_id(rollback));
    json_set_text(arguments, "reason", "the app did not become ready");
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_undo, call->app, arguments, done, call,
                                         .is_preview = rollback->foreseen,
                                         .input = rollback->foreseen ? &rollback->input : NULL });
}

static void list_changes(struct call *call, struct rollback rollback, store_done *done) {
    *(struct rollback *)call_new_state(call, sizeof rollback, rollback_clear) = rollback;
    ledger_list(call->services.ledger, &call->step, call->app->lineage,
                &(struct change_search){ MAX_CHANGES, asked_ids(call->arguments) }, done, call);
}

static void refuse(struct call *call, enum error_kind kind, const char *id, const char *why) {
    call_refuse(call, kind,
                "nothing was done, since change %.40s of undo_on_failure cannot be undone: %s", id,
                why);
}

static void on_previewed(void *owner, json_object *preview, const struct error *err) {
    struct call *call = owner;
    struct rollback *rollback = call->state;
    if (err) {
        refuse(call, err->kind, current_id(rollback), err->text);
        return;
    }
    json_each (path, json_get(preview, "paths"))
        json_set_bool(rollback->input.restored_first, json_as_text(path), true);
    if (rollback->diff.length < LONGEST_DIFF)
        buf_format(&rollback->diff, "# if the app is not ready, change %s is undone\n%s",
                   current_id(rollback), json_get_text_or(preview, "diff", ""));
    if (++rollback->done < json_length(rollback->rows))
        call_undo(call, on_previewed);
    else
        rollback->foreseen(call, buf_text(&rollback->diff));
}

static struct change find_change(json_object *rows, const char *id) {
    json_each (row, rows)
        if (text_is(change_of(row).id, id))
            return change_of(row);
    return (struct change){ .why_not = "this app has no such change" };
}

static void on_rows_to_foresee(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_each (id, asked_ids(call->arguments)) {
        struct change change = find_change(rows, json_as_text(id));
        if (change.why_not) {
            refuse(call, change.row ? ERR_CHANGED_SINCE : ERR_NOT_FOUND, json_as_text(id),
                   change.why_not);
            return;
        }
    }
    ((struct rollback *)call->state)->rows = json_object_get(rows);
    call_undo(call, on_previewed);
}

void rollback_foresee(struct call *call, void (*then)(struct call *call, const char *diff)) {
    if (asked_ids(call->arguments))
        list_changes(call, (struct rollback){ .input = { json_new_object() }, .foreseen = then },
                     on_rows_to_foresee);
    else
        then(call, NULL);
}

static void undo_next(struct call *call);

static void on_undone(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    struct rollback *rollback = call->state;
    if (err)
        call_note(call, "Change %s could not be undone: %s.", current_id(rollback), err->text);
    else
        json_push_text(json_get(call->result, "undone"), current_id(rollback));
    rollback->done++;
    undo_next(call);
}

// One may have been undone just before the last gateway died.
static void undo_next(struct call *call) {
    const struct rollback *rollback = call->state;
    if (!current_id(rollback))
        rollback->undone(call);
    else if (change_of(json_at(rollback->rows, rollback->done)).is_undone)
        on_undone(call, NULL, NULL);
    else
        call_undo(call, on_undone);
}

static void on_rows_to_undo(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    ((struct rollback *)call->state)->rows = json_object_get(rows);
    json_set_array(call->result, "undone");
    if (json_length(rows) < json_length(asked_ids(call->arguments)))
        call_note(call, "Not all of the changes could be loaded%s%s.", err ? ": " : "",
                  err ? err->text : "");
    undo_next(call);
}

void rollback_undo(struct call *call, void (*then)(struct call *call)) {
    list_changes(call, (struct rollback){ .undone = then }, on_rows_to_undo);
}
