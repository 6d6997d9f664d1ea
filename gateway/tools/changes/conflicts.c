#include "gateway/tools/changes/conflicts.h"

#include "gateway/sandbox/report.h"
#include "gateway/tools/changes/access.h"
#include "gateway/tools/table.h"

enum {
    MOST_FOR_MODEL = 200,
    MOST_LISTED = 4000,
    MOST_LOOKED_UP = 50,
    MOST_NAMED = 5,
    MILLISECOND = 1000000
};

bool conflicts_read(struct call *call, struct wire_view report) {
    const struct undo_input *input = call->input;
    wire_each (item, report, TAG_CONFLICT) {
        auto_free char *placed = wire_text(item, TAG_PATH);
        auto_free char *path = change_name_as_app(call->session->blueprint, placed);
        if (input && (json_get(input->restored_first, path) || wire_number(item, TAG_HAD_WRITER)))
            continue;
        json_object *conflicts = json_ensure_array(call->result, "conflicts");
        if (json_length(conflicts) == (call->is_for_model ? MOST_FOR_MODEL : MOST_LISTED))
            break;
        json_object *conflict = json_push_object(conflicts);
        json_set_text(conflict, "path", path);
        report_text(conflict, "reason", item, TAG_TEXT);
    }
    return json_get(call->result, "conflicts");
}

void conflicts_explain(const struct call *call, struct wire_view report, struct error *err) {
    json_object *first = json_at(json_get(call->result, "conflicts"), 0);
    int64_t others = wire_count(report, TAG_CONFLICTS, CHANGE_MAX_PATHS) - 1;
    bool has_writer = false;
    wire_each (item, report, TAG_CONFLICT)
        has_writer |= wire_number(item, TAG_HAD_WRITER);
    auto_free char *rest = xformat(", and %d more paths are in the way", (int)others);
    error_format(
        err, ERR_CHANGED_SINCE, "%.300s %s%s, so %s%s", json_get_text_or(first, "path", ""),
        json_get_text_or(first, "reason", ""), others > 0 ? rest : "",
        wire_number(report, TAG_SIZE) ? "only the other paths were restored" : "nothing was undone",
        has_writer ? ". An undo never writes under a process that has the file open: stop "
                     "the app or the job, undo, and start it again"
                   : "");
    err->advice = has_writer ? ADVICE_NONE : ADVICE_SETTLE_CONFLICT;
}

struct refusing {
    struct op op;
    struct op *step;
    struct call *call;
    struct error err;
};

static void refusing_free(struct op *op) {
    struct refusing *refusing = CONTAINER_OF(op, struct refusing, op);
    op_cancel(&refusing->step);
    free(refusing);
}

static void blame(json_object *conflicts, json_object *later) {
    for (size_t i = 0; i < MIN(json_length(conflicts), MOST_LOOKED_UP); i++) {
        json_object *conflict = json_at(conflicts, i);
        if (!json_get(conflict, "change_id") &&
            json_object_equal(json_get(conflict, "path"), json_get(later, "path"))) {
            json_set_shared(conflict, "change_id", json_get(later, "id"));
            json_set_shared(conflict, "key", json_get(later, "key"));
        }
    }
}

static void on_later(void *owner, json_object *rows, const struct error *unused) {
    struct call *call = ((struct refusing *)owner)->call;
    struct error err = ((struct refusing *)owner)->err;
    enum advice advice = err.advice;
    auto_buf ids = { 0 };
    json_each (row, rows) {
        const char *id = json_get_text_or(row, "id", "");
        if (ids.length < (size_t)MOST_NAMED * CHANGE_ID_LENGTH && !strstr(buf_text(&ids), id))
            buf_join(&ids, ", ", id);
        blame(json_get(call->result, "conflicts"), row);
    }
    if (ids.length)
        error_format(&err, err.kind, "%s. Other changes to the same files: %s", err.text, ids.data);
    err.advice = advice;
    err.conflicts = json_get(call->result, "conflicts");
    call_fail(call, &err);
}

void conflicts_refuse(struct call *call, const struct loaded *loaded, const struct error *err) {
    auto_json *paths = json_new_array();
    json_each (conflict, json_get(call->result, "conflicts"))
        if (json_length(paths) < MOST_LOOKED_UP)
            json_push_text(paths, json_get_text(conflict, "path"));
    struct change_key key = change_key_of(call->app->lineage, loaded->change.id);
    struct refusing *refusing = xalloc(sizeof *refusing);
    *refusing = (struct refusing){ .call = call, .err = *err };
    op_begin(&refusing->op, &call->step, refusing_free);
    ledger_find_later(call->services.ledger, &refusing->step, &key,
                      loaded->change.time -
                          MIN(MAX(loaded->manifest.duration_ms, 0), INT32_MAX) * MILLISECOND,
                      json_length(paths) ? paths : loaded->change.paths, on_later, refusing);
}
