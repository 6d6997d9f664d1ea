#include "gateway/history/runs.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "docker/inspect.h"

// How far apart the events of one moment can be, and the longest run of a crash loop.
static const int64_t MOMENT = 3 * NANOSECONDS, SHORT_RUN = 60 * NANOSECONDS;

static void put_start(struct runs *runs, struct rows *rows, int64_t time) {
    runs->started = time;
    runs->is_running = true;
    runs->is_stopped = runs->was_killed = false;
    runs->ooms.count = 0;
    rows_put_event(rows, &(struct event){ "started", time, time });
}

static json_object *describe(struct exit exit) {
    json_object *details = json_new_object();
    json_set(details, "exit_code", NULL);
    if (exit.code >= 0)
        json_set_int(details, "exit_code", exit.code);
    return details;
}

static void extend(struct series *series, int64_t time, bool repeats) {
    *series = repeats ? (struct series){ series->began, time, series->count + 1 }
                      : (struct series){ time, time, 1 };
}

static void put_exit(struct runs *runs, struct rows *rows, int64_t time, struct exit exit) {
    bool repeats = runs->exits.count && runs->is_running && time - runs->started < SHORT_RUN &&
                   exit.code == runs->exit.code && exit.oom_killed == runs->exit.oom_killed;
    if (repeats)
        rows_drop_event(rows, "started", runs->started);
    extend(&runs->exits, time, repeats);
    auto_json *details = describe(exit);
    json_set_bool(details, "oom_killed", exit.oom_killed);
    json_set_int(details, "count", runs->exits.count);
    if (runs->was_killed)
        json_set_bool(details, "killed", true);
    if (exit.oom_killed || (exit.code > 0 && !runs->was_killed))
        runs->failure =
            (struct failure){ time, exit, (double)(time - runs->started) / NANOSECONDS };
    if (runs->is_running)
        json_set_number(details, "ran_seconds", (double)(time - runs->started) / NANOSECONDS);
    rows_put_event(rows, &(struct event){ "exited", runs->exits.began, time, details });
}

static void put_stop(struct runs *runs, struct rows *rows, int64_t time, struct exit exit) {
    auto_json *details = describe(exit);
    runs->is_stopped = true;
    runs->exits.count = 0;
    rows_put_event(rows, &(struct event){ "stopped", time, time, details });
}

static void put_end(struct runs *runs, struct rows *rows, int64_t time, struct exit exit) {
    bool follows_oom = runs->ooms.count && time - runs->ooms.time < MOMENT;
    if (follows_oom && runs->ooms.count == 1)
        rows_drop_event(rows, "oom", runs->ooms.began);
    exit.oom_killed |= follows_oom;
    if (runs->is_running && runs->is_stopped)
        put_stop(runs, rows, time, exit);
    else
        put_exit(runs, rows, time, exit);
    runs->exit = exit;
    runs->ended = time;
    runs->is_running = false;
    *runs->health = '\0';
}

// Some Engines tell of a stop before the end, and some after it. During a restart's back-off it
// comes with no end at all.
static void note_stop(struct runs *runs, struct rows *rows, int64_t time) {
    bool corrects = runs->exits.count == 1 && time - runs->ended < MOMENT;
    if (runs->is_running || runs->is_stopped) {
        runs->is_stopped = true;
        return;
    }
    if (corrects)
        rows_drop_event(rows, "exited", runs->exits.began);
    put_stop(runs, rows, corrects ? runs->ended : time, runs->exit);
}

// The kernel may have killed any of the app's processes. If it was the first, an end follows.
static void note_oom(struct runs *runs, struct rows *rows, int64_t time) {
    if (!runs->is_running || time <= runs->ooms.time)
        return;
    extend(&runs->ooms, time, runs->ooms.count && time - runs->ooms.time < SHORT_RUN);
    runs->failure =
        (struct failure){ time, { -1, true }, (double)(time - runs->started) / NANOSECONDS };
    auto_json *details = json_new_object();
    json_set_int(details, "count", runs->ooms.count);
    rows_put_event(rows, &(struct event){ "oom", runs->ooms.began, time, details });
}

static void note_signal(struct runs *runs, struct rows *rows, int64_t time, int signal) {
    if (!docker_signal_reloads(signal)) {
        runs->was_killed = true;
        return;
    }
    auto_json *details = json_new_object();
    json_set_text(details, "signal", sigabbrev_np(signal));
    rows_put_event(rows, &(struct event){ "signalled", time, time, details });
}

static bool is_new_health(const struct runs *runs, const char *health) {
    return runs->is_running && text_is_one_of(health, WORDS("healthy", "unhealthy")) &&
           !text_is(health, runs->health);
}

static void note_health(struct runs *runs, struct rows *rows, int64_t time, const char *health) {
    if (!is_new_health(runs, health))
        return;
    snprintf(runs->health, sizeof runs->health, "%s", health);
    auto_json *details = json_new_object();
    json_set_text(details, "health", health);
    rows_put_event(rows, &(struct event){ "health", time, time, details });
}

void runs_note_event(struct runs *runs, struct rows *rows, const struct docker_event *event) {
    const char *action = event->action;
    int64_t time = event->time;
    if (time <= runs->started)
        return;
    runs->was_forced = text_is(action, "destroy") && !runs->is_stopped;
    if (text_is(action, "start") && !runs->is_running && time > runs->ended)
        put_start(runs, rows, time);
    else if (text_is(action, "die") && (runs->is_running || !runs->ended))
        put_end(runs, rows, time, (struct exit){ event->exit_code });
    // The second is `docker rm -f`.
    else if (text_is(action, "stop") ||
             (text_is(action, "destroy") && runs->was_killed && time - runs->ended < MOMENT))
        note_stop(runs, rows, time);
    else if (text_is(action, "oom"))
        note_oom(runs, rows, time);
    else if (text_is(action, "kill"))
        note_signal(runs, rows, time, event->signal);
    else if (event->health)
        note_health(runs, rows, time, event->health);
}

// The Engine keeps the last few checks. The state dates from the first of those that agree with
// the last, or from earlier.
static int64_t time_of_health(json_object *container) {
    json_object *log = json_get(container_health(container), "Log");
    int64_t time = 0;
    bool has_failed = text_is(container_health_status(container), "unhealthy");
    for (size_t i = json_length(log);
         i-- > 0 && (json_get_int(json_at(log, i), "ExitCode") != 0) == has_failed;)
        timestamp_parse(json_get_text(json_at(log, i), "End"), &time);
    return MAX(time, container_time(container, "StartedAt") + 1);
}

void runs_note_state(struct runs *runs, struct rows *rows, json_object *container) {
    int64_t started = container_time(container, "StartedAt"),
            ended = container_time(container, "FinishedAt");
    bool is_up = state_is_up(container_state(container));
    // A start wipes out how the run before it ended.
    struct exit exit = { is_up ? -1 : container_exit_code(container),
                         !is_up && json_get_bool(json_get(container, "State"), "OOMKilled") };
    if (!is_up && started > runs->started)
        put_start(runs, rows, started);
    if (ended > runs->ended || (!is_up && runs->is_running && started > runs->ended))
        put_end(runs, rows, MAX(ended, runs->started + 1), exit);
    if (is_up && started > runs->started)
        put_start(runs, rows, started);
    if (is_up)
        note_health(runs, rows, time_of_health(container), container_health_status(container));
}

bool runs_are_behind(const struct runs *runs, json_object *container) {
    return container_time(container, "StartedAt") > runs->started ||
           container_time(container, "FinishedAt") > runs->ended ||
           is_new_health(runs, container_health_status(container));
}

void runs_save(const struct runs *runs, json_object *mark) {
    json_set_int(mark, "started", runs->started);
    json_set_int(mark, "ended", runs->ended);
    json_set_bool(mark, "is_running", runs->is_running);
    json_set_bool(mark, "is_stopped", runs->is_stopped);
    json_set_int(mark, "exit_code", runs->exit.code);
    json_set_text(mark, "health", runs->health);
}

struct runs runs_restore(json_object *mark) {
    struct runs runs = { json_get_int(mark, "started"), json_get_int(mark, "ended"),
                         json_get_bool(mark, "is_running"), json_get_bool(mark, "is_stopped"),
                         .exit.code = (int)json_get_int(mark, "exit_code") };
    snprintf(runs.health, sizeof runs.health, "%s", json_get_text_or(mark, "health", ""));
    return runs;
}
