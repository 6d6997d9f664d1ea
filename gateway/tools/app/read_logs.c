#include <inttypes.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "base/turns.h"
#include "base/units.h"

#include "docker/frames.h"

#include "gateway/tools/app/log_tail.h"
#include "gateway/tools/app/project_logs.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/inspect.h"

enum {
    DEFAULT_TAIL = 100,
    DEFAULT_BYTES = 10240,
    SEARCHED_LINES = 100000,

    LONGEST_SECONDS = 10
};

// Each reader keeps the loop and the Engine busy, and holds up to 2 MiB.
static struct turns readers = { .width = 8 };

struct log_reader {
    struct op *turn;
    int64_t since;
    bool is_terminal; // then the Engine sends no frames
    struct docker_frames frames;
    struct log_tail tail;
};

static void log_reader_clear(void *state) {
    struct log_reader *log_reader = state;
    op_cancel(&log_reader->turn);
    log_tail_free(&log_reader->tail);
}

static void on_received(void *owner, struct buf *body) {
    struct log_reader *log_reader = ((struct call *)owner)->state;
    struct buf *pending = &log_reader->tail.pending;
    if (log_reader->is_terminal) {
        buf_add(pending, body->data, body->length);
        buf_consume(body, body->length);
    } else {
        docker_frames_split(&log_reader->frames, body, pending, pending);
    }
    log_tail_take(&log_reader->tail);
}

static void logs_finish(struct call *call) {
    struct log_tail *tail = &((struct log_reader *)call->state)->tail;
    log_tail_finish(tail);
    json_set(call->result, "logs", json_new_bytes(tail->kept.data, tail->kept.length));
    json_set_int(call->result, "lines", tail->kept_lines);
    json_set_bool(call->result, "truncated", tail->truncated);
    if (tail->truncated)
        call_note(call,
                  "Not all fitted; raise max_bytes, or narrow the search with contains or since.");
    call_succeed(call);
}

static void on_too_long(void *owner) {
    struct call *call = owner;
    ((struct log_reader *)call->state)->tail.truncated = true;
    call_note(call, "Reading stopped after %d s, so the newest lines are missing.",
              LONGEST_SECONDS);
    logs_finish(call);
}

static void on_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    if (err)
        call_refuse(
            owner, ERR_UNAVAILABLE,
            "the app's logs cannot be read: %s. If it logs to a file, use sandbox_read_file",
            err->text);
    else
        logs_finish(owner);
}

static int parse_since(const char *typed, int64_t now, int64_t *since, struct error *err) {
    auto_free char *text = text_tidy(typed);
    double seconds;
    if (timestamp_parse(text, since))
        return 0;
    if (text_is_made_of(text, TEXT_DIGITS) && strlen(text) == 10)
        *since = MIN(strtoll(text, NULL, 10), INT64_MAX / NANOSECONDS) * NANOSECONDS;
    else if (units_parse_duration(text, &seconds, err) == 0)
        *since = MAX(now - (int64_t)(seconds * (double)NANOSECONDS), 0);
    else
        return error_set(err, ERR_INVALID,
                         "since must be a duration such as 10m, or a time with its zone such as "
                         "2026-01-31T12:00:00Z");
    return 0;
}

static size_t most_bytes(json_object *arguments) {
    return json_get(arguments, "max_bytes") ? (size_t)json_get_int(arguments, "max_bytes")
                                            : DEFAULT_BYTES;
}

static int logs_check(json_object *arguments, struct error *err) {
    int64_t since;
    return json_get(arguments, "since")
               ? parse_since(json_get_text(arguments, "since"), 0, &since, err)
               : 0;
}

static void on_turn(void *owner) {
    struct call *call = owner;
    const struct log_reader *log_reader = call->state;
    docker_logs(call->services.site->docker, &call->step,
                &(struct docker_logs_request){
                    .container = call->app_id,
                    .tail = log_reader->tail.wanted
                                ? SEARCHED_LINES
                                : log_reader->tail.most_lines + LOG_TAIL_SPARE_LINES,
                    .since = log_reader->since,
                    .timestamps = log_reader->tail.has_timestamps,
                    .received = on_received,
                    .done = on_ended,
                    .owner = call,
                });
    timer_start(&call->timer, LONGEST_SECONDS, on_too_long, call);
}

static void on_no_turn(void *owner) {
    call_refuse(owner, ERR_TOO_MANY, "this key has too many reads of logs under way; try again");
}

static void on_app(struct call *call, json_object *app) {
    json_object *arguments = call->arguments;
    struct log_reader *log_reader = call_new_state(call, sizeof *log_reader, log_reader_clear);
    struct error checked_before;
    if (json_get(arguments, "since"))
        parse_since(json_get_text(arguments, "since"), docker_time(call->services.site->docker),
                    &log_reader->since, &checked_before);

    log_reader->is_terminal = json_get_bool(json_get(app, "Config"), "Tty");
    log_reader->tail = (struct log_tail){
        .wanted = json_get_text(arguments, "contains"),
        .is_raw = json_get_bool(arguments, argument_raw.name),
        .has_timestamps = json_get_bool(arguments, "timestamps"),
        .most_lines = json_get(arguments, "tail") ? json_get_int(arguments, "tail") : DEFAULT_TAIL,
        .most_bytes = most_bytes(arguments),
    };
    masker_learn(&log_reader->tail.masker, app);
    turns_wait(&readers, call->caller->key->digest.hex, &log_reader->turn, on_turn, call);
    timer_start(&call->timer, 3 * LONGEST_SECONDS, on_no_turn, call);
}

static void logs_run(struct call *call) {
    if (call->app)
        inspect_start(call, on_app);
    else
        project_logs_start(call, most_bytes(call->arguments));
}

const struct tool tool_read_logs = {
    .name = "sandbox_read_logs",
    .title = "Read the app's logs",
    .description =
        "Returns the newest lines that the app wrote to stdout and stderr, oldest first, as "
        "`docker logs` does. It works when the app is down, and covers earlier runs of the same "
        "container. With `project` it merges the last 1000 lines of each app, and groups repeats. "
        "Secrets appear as ****.",
    .result = "`logs`, `lines`, `truncated`. With `project`, a line reads `APP | TEXT [N times]`.",
    .shape = FAN_OUT_SHAPE "logs lines:integer truncated:boolean project",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app, &argument_project,
        ARGUMENT("tail", ARGUMENT_INTEGER,
                 "How many lines, from the end. Default 100, at most 100000.", 1, SEARCHED_LINES),
        ARGUMENT("since", ARGUMENT_TEXT,
                 .help = "Only lines newer than this: a duration such as 10m, or a time such as "
                         "2026-01-31T12:00:00Z."),
        ARGUMENT("contains", ARGUMENT_TEXT,
                 .help =
                     "Only lines with this text, in any case. The last 100000 lines are searched."),
        ARGUMENT("timestamps", ARGUMENT_SWITCH, .help = "Begin each line with its time."),
        &argument_raw,
        ARGUMENT("max_bytes", ARGUMENT_INTEGER,
                 "Most to return; long lines are shortened, then the oldest dropped. Default "
                 "10240, at most 1048576.",
                 1, WIRE_MAX_READ)),
    .masks = true,
    .uses = USES_ENGINE | USES_APPS,
    .check = logs_check,
    .run = logs_run,
};
