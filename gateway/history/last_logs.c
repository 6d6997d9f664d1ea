#include "gateway/history/last_logs.h"

#include <string.h>

#include "base/timestamp.h"
#include "base/turns.h"
#include "docker/containers.h"

enum { LINES = 200, BYTES = 16 * 1024, MOST_FOLLOWED = 256 * 1024 };

static struct turns routine_fetches;

void last_logs_learn(struct last_logs *logs, json_object *container) {
    if (logs->is_ready)
        return;
    logs->tail =
        (struct log_tail){ .has_timestamps = true, .most_lines = LINES, .most_bytes = BYTES };
    masker_learn(&logs->tail.masker, container);
    logs->is_terminal = json_get_bool(json_get(container, "Config"), "Tty");
    logs->is_ready = true;
    logs->follows = json_get_bool(json_get(container, "HostConfig"), "AutoRemove");
}

static void on_received(void *owner, struct buf *body) {
    struct last_logs *logs = owner;
    logs->followed += body->length;
    docker_logs_split(logs->is_terminal ? NULL : &logs->frames, body, &logs->tail.pending);
    log_tail_take(&logs->tail);
    if (logs->follows && logs->followed > MOST_FOLLOWED)
        op_cancel(&logs->fetch);
}

static void fetch(void *owner);

static void on_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct last_logs *logs = owner;
    if (!err && logs->tail.pending.length) {
        buf_add_char(&logs->tail.pending, '\n');
        log_tail_take(&logs->tail);
    }
    buf_free(&logs->tail.pending);
    op_cancel(&logs->turn);
    if (logs->is_urgent)
        logs->caught(logs);
    logs->is_urgent = logs->wants_more;
    if (logs->wants_more)
        fetch(logs);
}

static int64_t time_of_last_line(const struct buf *lines) {
    const char *end = lines->length ? memrchr(lines->data, '\n', lines->length - 1) : NULL,
               *line = end ? end + 1 : buf_text(lines);
    auto_free char *stamp = xstrndup(line, strcspn(line, " "));
    int64_t time = 0;
    timestamp_parse(stamp, &time);
    return time;
}

static void fetch(void *owner) {
    struct last_logs *logs = owner;
    logs->frames = (struct docker_frames){ 0 };
    logs->wants_more = false;
    buf_free(&logs->tail.pending);
    docker_logs(logs->docker, &logs->fetch,
                &(struct docker_logs_request){ logs->container, LINES + LOG_TAIL_SPARE_LINES,
                                               time_of_last_line(&logs->tail.kept) + 1, true,
                                               on_received, on_ended, logs, logs->follows });
}

void last_logs_fetch(struct last_logs *logs) {
    logs->followed = 0;
    if (logs->follows && !logs->fetch)
        fetch(logs);
    else if (logs->is_ready && !logs->turn && !logs->fetch)
        turns_wait(&routine_fetches, "", &logs->turn, fetch, logs);
}

void last_logs_fetch_now(struct last_logs *logs) {
    logs->is_urgent = logs->is_ready;
    logs->wants_more = logs->fetch;
    if (logs->is_ready && !logs->fetch) {
        op_cancel(&logs->turn);
        fetch(logs);
    }
}

const char *last_logs_take(struct last_logs *logs) {
    bool has_more = logs->tail.seen_lines > logs->lines_taken;
    logs->lines_taken = logs->tail.seen_lines;
    return has_more ? buf_text(&logs->tail.kept) : NULL;
}

void last_logs_free(struct last_logs *logs) {
    op_cancel(&logs->turn);
    op_cancel(&logs->fetch);
    log_tail_free(&logs->tail);
}
