#include <inttypes.h>
#include <string.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "base/turns.h"
#include "docker/frames.h"
#include "gateway/call/call.h"
#include "gateway/filter/log_tail.h"
#include "gateway/filter/repeats.h"
#include "gateway/tools/app/previous_logs.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/since.h"

// The logs of all of a project's apps as one text, in the order of time, with repeats grouped.

enum { USUAL_TAIL = 1000, READ_OF_EACH = 256 * 1024, LONGEST_SHOWN = 1000 };

static char *write_line(const struct call *call, json_object *group) {
    struct buf line = { 0 };
    if (json_get_bool(call->arguments, "timestamps"))
        buf_format(&line, "%s ", timestamp_format(json_get_int(group, "time"), true).text);
    buf_format(&line, "%s | %.*s", json_get_text(group, "app"), LONGEST_SHOWN,
               json_get_text(group, "text"));
    if (json_get_int(group, "count") > 1)
        buf_format(&line, " [%" PRId64 " times]", json_get_int(group, "count"));
    buf_add_char(&line, '\n');
    return buf_take(&line);
}

static json_object *group_all(struct call *call, json_object *own, bool *is_cut) {
    json_object *all = json_new_array();
    json_each (item, own) {
        const char *app = entry_of(json_get(item, "entry")).name;
        json_object *result = json_get(item, "result");
        auto_json *groups = repeats_group(json_get_text_or(result, "logs", ""), NULL);
        json_each (group, groups) {
            json_set_text(group, "app", app);
            json_push(all, json_object_get(group));
        }
        *is_cut |= json_get_bool(result, "truncated");
        if (!result)
            call_note(call, "%s is missing: %s.", app, json_get_text(item, "error"));
    }
    repeats_sort(all);
    return all;
}

// Keeps the newest lines that fit.
static void set_logs(struct call *call, struct buf *text, bool is_cut) {
    while (text->length > *(size_t *)call->state) {
        buf_consume(text, strcspn(text->data, "\n") + 1);
        is_cut = true;
    }
    int64_t lines = 0;
    for (const char *at = buf_text(text); (at = strchr(at, '\n')); at++)
        lines++;
    json_set_text(call->result, "project", json_get_text(call->arguments, "project"));
    json_set_text(call->result, "logs", buf_text(text));
    json_set_int(call->result, "lines", lines);
    json_set_bool(call->result, "truncated", is_cut);
    if (is_cut)
        call_note(call,
                  "Not all fitted; raise max_bytes, or narrow the search with contains or since.");
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    auto_buf text = { 0 };
    bool is_cut = false, has_apps = json_length(own) || json_get(call->result, "unreachable");
    json_each (result, peers) {
        const char *logs = json_get_text(result, "logs");
        buf_format(&text, "%s%s", logs ? logs : "",
                   !logs || !*logs || text_ends(logs, "\n") ? "" : "\n");
        has_apps |= logs != NULL;
        is_cut |= logs && json_get_bool(result, "truncated");
    }
    auto_json *groups = group_all(call, own, &is_cut);
    json_each (group, groups) {
        auto_free char *line = write_line(call, group);
        buf_add_text(&text, line);
    }
    set_logs(call, &text, is_cut);
    if (has_apps)
        call_succeed(call);
    else
        fan_out_refuse_project(call);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", USUAL_TAIL);
    for (const char *const *name = WORDS("tail", "since", "contains", "raw", "previous"); *name;
         name++)
        json_set_shared(arguments, *name, json_get(call->arguments, *name));
    json_set_bool(arguments, "timestamps", true);
    json_set_int(arguments, "max_bytes", READ_OF_EACH);
    inner_start(call, slot, &(struct inner_request){ call->tool, entry, arguments, done, owner });
}

// Ends a call of sandbox_read_logs that has a `project`. `most` is in bytes.
static void project_logs_start(struct call *call, size_t most) {
    *(size_t *)call_new_state(call, sizeof most, NULL) = most;
    fan_out_start(call, &(struct fan_out_request){ start_one, true, on_all });
}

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
    docker_logs_split(log_reader->is_terminal ? NULL : &log_reader->frames, body,
                      &log_reader->tail.pending);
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

static size_t most_bytes(json_object *arguments) {
    return json_get(arguments, "max_bytes") ? (size_t)json_get_int(arguments, "max_bytes")
                                            : DEFAULT_BYTES;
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
    log_reader->since = since_read(arguments, docker_time(call->services.site->docker));
    log_reader->is_terminal = json_get_bool(json_get(app, "Config"), "Tty");
    log_reader->tail = (struct log_tail){
        .wanted = json_get_text(arguments, "contains"),
        .is_raw = json_get_bool(arguments, argument_raw.name),
        .has_timestamps = json_get_bool(arguments, "timestamps"),
        .most_lines = json_get(arguments, "tail") ? json_get_int(arguments, "tail") : DEFAULT_TAIL,
        .most_bytes = most_bytes(arguments),
    };
    masker_learn(&log_reader->tail.masker, app);
    if (json_get_bool(arguments, "previous")) {
        previous_logs_start(call, &log_reader->tail, log_reader->since, logs_finish);
        return;
    }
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
    .description = "Returns the app's newest log lines, as `docker logs` does, also when it is "
                   "down. With `project` it merges the last 1000 lines of each app, and groups "
                   "repeats. Secrets appear as ****.",
    .result = "`logs`, `lines`, `truncated`. With `project`, a line reads `APP | TEXT [N times]`. "
              "With `previous`, `container` is the start of that one's ID.",
    .shape = FAN_OUT_SHAPE "logs lines:integer truncated:boolean project container",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app, &argument_project,
        ARGUMENT("tail", ARGUMENT_INTEGER,
                 "How many lines, from the end. Default 100, at most 100000.", 1, SEARCHED_LINES),
        ARGUMENT("since", ARGUMENT_TEXT, .help = "Such as " SINCE_FORMS),
        ARGUMENT("contains", ARGUMENT_TEXT,
                 .help =
                     "Only lines with this text, in any case. The last 100000 lines are searched."),
        ARGUMENT("timestamps", ARGUMENT_SWITCH, .help = "Begin each line with its time."),
        ARGUMENT("previous", ARGUMENT_SWITCH,
                 .help = "The last lines of the container that this one replaced."),
        &argument_raw,
        ARGUMENT("max_bytes", ARGUMENT_INTEGER,
                 "Long lines are shortened, then the oldest dropped. Default 10240, at most 1 MiB.",
                 1, WIRE_MAX_READ)),
    .masks = true,
    .uses = USES_ENGINE | USES_APPS | USES_HISTORY,
    .check = since_check,
    .run = logs_run,
};
