#include <string.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "base/turns.h"
#include "docker/frames.h"
#include "gateway/call/call.h"
#include "gateway/filter/log_tail.h"
#include "gateway/tools/app/previous_logs.h"
#include "gateway/tools/app/project_logs.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/since.h"

enum { DEFAULT_TAIL = 100, DEFAULT_BYTES = 10240, SEARCHED_LINES = 100000, LONGEST_SECONDS = 10 };
// The Engine decodes all of a tail before it looks at the times. Whoever follows a log wants few.
enum { RECENT_LINES = 2000, RECENT_SECONDS = 60, LONGEST_PIECE = 16384 };

// Each reader keeps the loop and the Engine busy, and holds up to 2 MiB.
static struct turns readers = { .width = 8 };

struct log_reader {
    struct op *turn;
    json_object *app;
    int64_t since, until;
    int64_t asked, bytes; // the lines that the Engine was asked for, and what it has sent
    struct docker_frames frames;
    struct log_tail tail;
};

static void log_reader_clear(void *state) {
    struct log_reader *log_reader = state;
    op_cancel(&log_reader->turn);
    log_tail_free(&log_reader->tail);
    json_object_put(log_reader->app);
}

static void on_received(void *owner, struct buf *body) {
    struct log_reader *log_reader = ((struct call *)owner)->state;
    bool is_terminal =
        json_get_bool(json_get(log_reader->app, "Config"), "Tty"); // it has no frames
    log_reader->bytes += (int64_t)body->length;
    docker_logs_split(is_terminal ? NULL : &log_reader->frames, body, &log_reader->tail.pending);
    log_tail_take(&log_reader->tail);
}

// Otherwise the time before a recreate would pass for a quiet one.
static void note_creation(struct call *call) {
    const struct log_reader *log_reader = call->state;
    int64_t created = container_created(log_reader->app);
    if (!log_reader->since || log_reader->since >= created ||
        json_get_bool(call->arguments, "previous"))
        return;
    json_set_text(call->result, "created", timestamp_format(created, false).text);
    call_note(call, "The log begins at %s, when this container was created. " LOGS_PREVIOUS_NOTE,
              json_get_text(call->result, "created"));
}

static void logs_finish(struct call *call) {
    struct log_tail *tail = &((struct log_reader *)call->state)->tail;
    log_tail_finish(tail);
    if (regex_has_given_up(tail->search.pattern)) {
        call_refuse(call, ERR_INVALID,
                    "the pattern takes too long on this log; write a simpler one, with fewer "
                    "repeats such as .*");
        return;
    }
    json_set_text(call->result, "newest", *tail->newest ? tail->newest : NULL);
    json_set(call->result, "logs", json_new_bytes(tail->kept.data, tail->kept.length));
    json_set_int(call->result, "lines", tail->kept_lines);
    json_set_bool(call->result, "truncated", tail->truncated);
    if (tail->truncated)
        call_note(call, LOGS_CUT_NOTE);
    note_creation(call);
    project_logs_hint(call);
    call_succeed(call);
}

static void on_too_long(void *owner) {
    struct call *call = owner;
    ((struct log_reader *)call->state)->tail.truncated = true;
    call_note(call, "Reading stopped after %d s, so the newest lines are missing.",
              LONGEST_SECONDS);
    logs_finish(call);
}

static size_t most_bytes(json_object *arguments) {
    return json_get(arguments, "max_bytes") ? (size_t)json_get_int(arguments, "max_bytes")
                                            : DEFAULT_BYTES;
}

static void begin_tail(struct call *call) {
    struct log_reader *log_reader = call->state;
    json_object *arguments = call->arguments;
    const char *pattern = json_get_text(arguments, "pattern");
    struct error checked_before;
    log_tail_free(&log_reader->tail);
    log_reader->tail = (struct log_tail){
        .search = { json_get_text(arguments, "contains"),
                    pattern ? regex_new(pattern, &checked_before) : NULL,
                    (size_t)json_get_int(arguments, "context") },
        .is_raw = json_get_bool(arguments, argument_raw.name),
        .has_timestamps = true,
        .hides_timestamps = !json_get_bool(arguments, "timestamps"),
        .most_lines = json_get(arguments, "tail") ? json_get_int(arguments, "tail") : DEFAULT_TAIL,
        .most_bytes = most_bytes(arguments),
    };
    masker_learn(&log_reader->tail.masker, log_reader->app);
}

static int64_t lines_wanted(const struct log_tail *tail) {
    return tail->search.contains || tail->search.pattern ? SEARCHED_LINES
                                                         : tail->most_lines + LOG_TAIL_SPARE_LINES;
}

// A first read takes only the end of the log, which is quick and mostly enough.
static bool may_lack_lines(const struct log_reader *log_reader) {
    const struct log_tail *tail = &log_reader->tail;
    if (log_reader->until)
        return log_reader->asked < INT64_MAX &&
               tail->seen_lines < tail->most_lines + LOG_TAIL_SPARE_LINES;
    return log_reader->asked < lines_wanted(tail) &&
           tail->lines_read + log_reader->bytes / LONGEST_PIECE >= log_reader->asked;
}

static void read_lines(struct call *call, int64_t lines);

static void on_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct log_reader *log_reader = call->state;
    if (err) {
        call_refuse(
            call, ERR_UNAVAILABLE,
            "the app's logs cannot be read: %s. If it logs to a file, use sandbox_read_file",
            err->text);
    } else if (may_lack_lines(log_reader)) {
        begin_tail(call);
        read_lines(call, log_reader->until ? INT64_MAX : lines_wanted(&log_reader->tail));
    } else {
        logs_finish(call);
    }
}

static void read_lines(struct call *call, int64_t lines) {
    struct log_reader *log_reader = call->state;
    log_reader->asked = lines;
    docker_logs(call->services.site->docker, &call->step,
                &(struct docker_logs_request){ call->app_id, lines, log_reader->since, true,
                                               on_received, on_ended, call,
                                               .until = log_reader->until });
}

static void on_turn(void *owner) {
    struct call *call = owner;
    const struct log_reader *log_reader = call->state;
    int64_t wanted = lines_wanted(&log_reader->tail),
            age = docker_time(call->services.site->docker) - log_reader->since;
    bool is_polled =
        log_reader->since && (age < RECENT_SECONDS * NANOSECONDS || call->caller->is_polling);
    read_lines(call, log_reader->until ? SEARCHED_LINES
                     : is_polled       ? MIN(wanted, RECENT_LINES)
                                       : wanted);
    timer_start(&call->timer, LONGEST_SECONDS, on_too_long, call);
}

static void on_no_turn(void *owner) {
    call_refuse(owner, ERR_TOO_MANY, "this key has too many reads of logs under way; try again");
}

static void on_app(struct call *call, json_object *app) {
    struct log_reader *log_reader = call_new_state(call, sizeof *log_reader, log_reader_clear);
    int64_t now = docker_time(call->services.site->docker);
    log_reader->app = json_object_get(app);
    log_reader->since = since_read(call->arguments, now);
    log_reader->until = since_read_until(call->arguments, now);
    begin_tail(call);
    if (json_get_bool(call->arguments, "previous")) {
        previous_logs_start(call, &log_reader->tail, log_reader->since, log_reader->until,
                            logs_finish);
        return;
    }
    turns_wait(&readers, call->caller->key->digest.hex, &log_reader->turn, on_turn, call);
    timer_start(&call->timer, 3 * LONGEST_SECONDS, on_no_turn, call);
}

static int logs_check(json_object *arguments, struct error *err) {
    const char *pattern = json_get_text(arguments, "pattern");
    struct regex *regex = pattern ? regex_new(pattern, err) : NULL;
    if (pattern && !regex)
        return error_wrap(err, "pattern");
    regex_free(regex);
    return since_check(arguments, err);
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
    .description = "Returns the app's newest log lines, as `docker logs` does, also when it is "
                   "down. With `project` it merges the last 1000 lines of each app, and groups "
                   "repeats. Secrets appear as ****.",
    .result =
        "`logs`, `lines`, `truncated`, and `newest`, the time of the last line that was read. With "
        "`project`, a line reads `APP | TEXT`, and the first of its repeats goes on with `[N "
        "times] (FIRST to LAST)`; `raw` or `context` leaves them apart. With `previous`, "
        "`container` is the start of that one's ID. If the container was made after `since`, "
        "`created` says when. [Logs](cli.md#logs) describes the search.",
    .shape = FAN_OUT_SHAPE "logs lines:integer truncated:boolean newest project container created",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app, &argument_project,
        ARGUMENT("tail", ARGUMENT_INTEGER,
                 "How many lines, from the end. Default 100, at most 100000.", 1, SEARCHED_LINES),
        ARGUMENT("since", ARGUMENT_TEXT, .help = "Such as " SINCE_FORMS),
        ARGUMENT("until", ARGUMENT_TEXT, .help = "Likewise."),
        ARGUMENT("contains", ARGUMENT_TEXT,
                 .help = "Only lines or stack traces with this text, in any case."),
        ARGUMENT("pattern", ARGUMENT_TEXT, "Or this regular expression.", .most = 1000),
        ARGUMENT("context", ARGUMENT_INTEGER, "Lines around each match.", 0, 100),
        ARGUMENT("timestamps", ARGUMENT_SWITCH, .help = "Begin each line with its time."),
        ARGUMENT("previous", ARGUMENT_SWITCH,
                 .help = "The last lines of the container that this one replaced."),
        &argument_raw,
        ARGUMENT("max_bytes", ARGUMENT_INTEGER,
                 "Long lines are shortened, then the oldest dropped. Default 10240, at most 1 MiB.",
                 1, WIRE_MAX_READ)),
    .masks = true,
    .uses = USES_ENGINE | USES_APPS | USES_HISTORY,
    .check = logs_check,
    .run = logs_run,
};
