#include "gateway/tools/app/previous_logs.h"

#include <string.h>

#include "base/timestamp.h"
#include "gateway/history/rows.h"

struct previous_logs {
    struct op op;
    struct op *reading;
    struct call *call;
    struct log_tail *tail;
    int64_t since, until;
    void (*done)(struct call *call);
};

static void previous_logs_free(struct op *op) {
    struct previous_logs *previous = CONTAINER_OF(op, struct previous_logs, op);
    op_cancel(&previous->reading);
    free(previous);
}

static void add_lines(struct log_tail *tail, const char *logs, int64_t since, int64_t until) {
    auto_free char *copy = xstrdup(logs);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *stamp = strsep(&line, " ");
        int64_t time;
        if (line && timestamp_parse(stamp, &time) && time >= since && (!until || time <= until))
            buf_format(&tail->pending, "%s %s\n", stamp, line);
    }
    log_tail_take(tail);
}

static void on_read(void *owner, json_object *rows, const struct error *err) {
    struct previous_logs previous = *(struct previous_logs *)owner;
    struct call *call = previous.call;
    json_object *row = json_at(rows, 0);
    op_cancel(previous.op.slot);
    if (call_failed(call, err))
        return;
    if (!row) {
        call_refuse(call, ERR_NOT_FOUND,
                    "the gateway knows no container that %s had before this one. Without "
                    "`previous`, the log also has this one's earlier runs",
                    call->app->name);
        return;
    }
    json_set_format(call->result, "container", "%.*s", SHORT_ID_LENGTH,
                    json_get_text_or(row, "id", ""));
    if (!json_get(row, "logs"))
        call_note(call, "That container wrote nothing, or went before the gateway had caught it.");
    add_lines(previous.tail, json_get_text_or(row, "logs", ""), previous.since, previous.until);
    previous.done(call);
}

void previous_logs_start(struct call *call, struct log_tail *tail, int64_t since, int64_t until,
                         void (*done)(struct call *call)) {
    struct previous_logs *previous = xalloc(sizeof *previous);
    *previous = (struct previous_logs){
        .call = call, .tail = tail, .since = since, .until = until, .done = done
    };
    op_begin(&previous->op, &call->step, previous_logs_free);
    rows_read_previous(call->services.history->store, &previous->reading, call->app_id, on_read,
                       previous);
}
