// Exits, restarts, health checks and the log.
#include <inttypes.h>
#include <string.h>

#include "docker/inspect.h"
#include "gateway/tools/diagnose/checks.h"

enum { QUOTED = 240, ERRORS_SHOWN = 3, LOOP_SECONDS = 60, RECENT_SECONDS = 3600 };

static json_object *last_event(const struct observations *seen, const char *action) {
    json_object *last = NULL;
    json_each (event, seen->events)
        if (text_is(json_get_text(event, "Action"), action))
            last = event;
    return last;
}

static bool is_of_last_run(const struct observations *seen, json_object *event) {
    return json_get_int(event, "timeNano") > container_time(seen->app, "StartedAt");
}

// A job that has done its work exits with 0 too.
static bool is_a_server(json_object *app) {
    json_object *host = json_get(app, "HostConfig");
    return json_first_member(json_get(json_get(app, "Config"), "ExposedPorts")) ||
           text_is_one_of(json_get_text(json_get(host, "RestartPolicy"), "Name"),
                          WORDS("always", "unless-stopped"));
}

static char *quote_last_line(const struct observations *seen) {
    return seen->last_line ? xformat(" Its last line: %.*s", QUOTED, seen->last_line) : xstrdup("");
}

static void check_how_it_ended(const struct observations *seen, struct findings *findings) {
    json_object *app = seen->app;
    int code = container_exit_code(app);
    struct units_text ago = observations_age(seen, container_time(app, "FinishedAt"));
    auto_free char *last = quote_last_line(seen);
    if (is_of_last_run(seen, last_event(seen, "stop")))
        findings_add(findings, FINDING_STOPPED, "Docker was told to stop it, %s ago.", ago.text);
    else if (code)
        findings_add(findings, FINDING_EXITED, "It exited with code %d, %s ago.%s", code, ago.text,
                     last);
    else if (is_a_server(app))
        findings_add(findings, FINDING_STOPPED, "It exited with code 0, %s ago.%s", ago.text, last);
}

void check_exit(const struct observations *seen, struct findings *findings) {
    json_object *state = json_get(seen->app, "State");
    enum state now = container_state(seen->app);
    auto_free char *error = mask_log(seen->masker, json_get_text_or(state, "Error", ""));
    int64_t limit = json_get_int(json_get(seen->app, "HostConfig"), "Memory");
    bool has_restarted = json_get_int(seen->app, "RestartCount") && last_event(seen, "oom");
    if (has_restarted || (!state_is_up(now) && json_get_bool(state, "OOMKilled")))
        findings_add(findings, FINDING_OOM_KILLED,
                     "The kernel killed it for lack of memory; its limit is %s.",
                     limit ? units_format_size(limit).text : "the host's");
    if (now == STATE_PAUSED)
        findings_add(findings, FINDING_PAUSED, "It is paused.");
    else if (!state_is_up(now) && *error)
        findings_add(findings, FINDING_START_FAILED, "Docker could not start it: %.500s", error);
    else if (now == STATE_CREATED)
        findings_add(findings, FINDING_STOPPED, "It was created, and never started.");
    else if (now == STATE_EXITED || now == STATE_DEAD)
        check_how_it_ended(seen, findings);
}

void check_restarts(const struct observations *seen, struct findings *findings) {
    enum state state = container_state(seen->app);
    int64_t restarts = json_get_int(seen->app, "RestartCount"),
            started = container_time(seen->app, "StartedAt");
    int64_t up_seconds = (seen->now - started) / NANOSECONDS;
    json_object *death = json_get(json_get(last_event(seen, "die"), "Actor"), "Attributes");
    auto_free char *code = state == STATE_RESTARTING
                               ? xformat("%d", container_exit_code(seen->app))
                               : xstrdup(json_get_text_or(death, "exitCode", "unknown"));
    auto_free char *last = quote_last_line(seen);
    if (state == STATE_RESTARTING ||
        (state == STATE_RUNNING && restarts >= 2 && up_seconds < LOOP_SECONDS))
        findings_add(findings, FINDING_CRASH_LOOP,
                     "Docker has restarted it %" PRId64 " times; its last exit code was %s.%s",
                     restarts, code, last);
    else if (state == STATE_RUNNING && restarts && up_seconds < RECENT_SECONDS)
        findings_add(findings, FINDING_RESTARTED,
                     "Docker restarted it %s ago, after exit code %s; %" PRId64 " times in all.",
                     observations_age(seen, started).text, code, restarts);
}

void check_health(const struct observations *seen, struct findings *findings) {
    json_object *health = json_get(json_get(seen->app, "State"), "Health"),
                *log = json_get(health, "Log");
    if (container_state(seen->app) != STATE_RUNNING ||
        !text_is(json_get_text(health, "Status"), "unhealthy"))
        return;
    auto_free char *masked =
        mask_log(seen->masker, json_get_text_or(json_at(log, json_length(log) - 1), "Output", ""));
    auto_free char *output = text_make_printable(text_tidy(masked));
    findings_add(findings, FINDING_UNHEALTHY,
                 "Its health check has failed %" PRId64 " times in a row. Its last output: %.*s",
                 json_get_int(health, "FailingStreak"), QUOTED, *output ? output : "none");
}

void check_logs(const struct observations *seen, struct findings *findings) {
    size_t count = json_length(seen->errors);
    auto_buf evidence = { 0 };
    for (size_t i = 0; i < count && i < ERRORS_SHOWN; i++) {
        json_object *group = json_at(seen->errors, count - 1 - i);
        buf_format(&evidence, "%s%" PRId64 "x, last %s ago: %.*s", i ? "\n" : "",
                   json_get_int(group, "count"),
                   observations_age(seen, json_get_int(group, "time")).text, QUOTED,
                   json_get_text(group, "text"));
    }
    if (count > ERRORS_SHOWN)
        buf_format(&evidence, "\nand %zu other kinds", count - ERRORS_SHOWN);
    if (count)
        findings_add(findings, FINDING_LOG_ERRORS, "%s", evidence.data);
}
