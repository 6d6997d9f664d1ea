// Exits, restarts and health checks.
#include <inttypes.h>
#include <string.h>

#include "gateway/tools/diagnose/checks/checks.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/checks/standing.h"

static const int64_t HOUR = 3600 * NANOSECONDS;

static bool comes_back(json_object *app) {
    return text_is_one_of(
        json_get_text(json_get(json_get(app, "HostConfig"), "RestartPolicy"), "Name"),
        WORDS("always", "unless-stopped"));
}

// That is how a project looks after its host has restarted.
static void mention_policy(const struct observations *seen, struct finding *finding) {
    each_of_project (other, seen)
        if (!comes_back(seen->app) && comes_back(other->app) &&
            container_time(other->app, "StartedAt") > container_time(seen->app, "FinishedAt")) {
            buf_format(&finding->evidence,
                       " It has no restart policy; %s has one, and has started since.",
                       container_name(other->app));
            return;
        }
}

// A job that has done its work exits with 0 too. In a project it often has a server's image.
static bool is_a_server(json_object *app) {
    json_object *host = json_get(app, "HostConfig");
    return json_first_member(json_get(host, "PortBindings")) ||
           (!container_project(app) &&
            json_first_member(json_get(json_get(app, "Config"), "ExposedPorts"))) ||
           comes_back(app);
}

// The last line is often only that it is giving up.
static void quote_last_words(const struct observations *seen, struct finding *finding) {
    json_object *last = json_at(seen->log.groups, json_length(seen->log.groups) - 1);
    size_t quoted = 0;
    json_each (group, seen->errors)
        if (group != last && quoted++ < 2)
            buf_format(&finding->evidence, "\nIt logged: %.*s", QUOTED,
                       json_get_text(group, "text"));
    if (last)
        buf_format(&finding->evidence, "%sIts last line: %.*s", quoted ? "\n" : " ", QUOTED,
                   json_get_text(last, "text"));
}

static void check_how_it_ended(const struct observations *seen, struct list *findings) {
    json_object *last = observations_last(seen, WORDS("stopped", "exited", "started"));
    int code = container_exit_code(seen->app);
    struct units_text ago = observations_age(seen, container_time(seen->app, "FinishedAt"));
    if (text_is(json_get_text(last, "kind"), "stopped"))
        mention_policy(seen, findings_add(findings, seen, FINDING_STOPPED,
                                          "Docker was told to stop it, %s ago.", ago.text));
    else if (json_get_bool(last, "killed"))
        findings_add(findings, seen, FINDING_EXITED,
                     "Docker was told to kill it, and it exited with code %d, %s ago.", code,
                     ago.text);
    else if (code || is_a_server(seen->app))
        quote_last_words(seen, findings_add(findings, seen, code ? FINDING_EXITED : FINDING_STOPPED,
                                            "It exited with code %d, %s ago.", code, ago.text));
}

// Compose creates every container of a project, and starts each when those it depends on are up.
static void check_why_unstarted(const struct observations *seen, struct list *findings) {
    struct finding *finding =
        findings_add(findings, seen, FINDING_STOPPED, "It was created, and never started.");
    each_of_project (other, seen)
        if (!finding->about && other->standing == STANDING_FAILING &&
            dependencies_declare(seen->app, compose_label(other->app, "service")))
            finding->about = container_name(other->app);
    if (finding->about)
        buf_format(&finding->evidence, " Compose makes it wait for %s.", finding->about);
}

// Its limit is the same, so a restart by its policy has mended nothing.
static void check_oom_kill(const struct observations *seen, struct list *findings) {
    json_object *exit = observations_last(seen, WORDS("exited"));
    bool is_up = state_is_up(container_state(seen->app)),
         was_killed = json_get_bool(exit, "oom_killed");
    bool is_now =
        is_up ? was_killed && event_time(exit) > observations_remedied_at(seen) &&
                    seen->now - event_time(exit) < HOUR
              : json_get_bool(json_get(seen->app, "State"), "OOMKilled") ||
                    (was_killed && event_time(exit) > container_time(seen->app, "StartedAt"));
    // The Engine's flag stays set after the kill of a process that the app outlived.
    json_object *end = observations_last(seen, WORDS("exited", "stopped"));
    is_now &= is_up || !end ||
              (json_get_bool(end, "oom_killed") ||
               (end == exit && !observations_last(seen, WORDS("oom"))));
    if (!is_now && !(was_killed && seen->since && event_time(exit) >= seen->since))
        return;
    int64_t limit = json_get_int(json_get(seen->app, "HostConfig"), "Memory");
    findings_add(findings, seen, FINDING_OOM_KILLED,
                 "The kernel killed it for lack of memory, %s ago; its limit is %s.",
                 observations_age(seen, was_killed ? event_time(exit)
                                                   : container_time(seen->app, "FinishedAt"))
                     .text,
                 limit ? units_format_size(limit).text : "the host's")
        ->has_ended = !is_now;
}

void check_exit(const struct observations *seen, struct list *findings) {
    enum state state = container_state(seen->app);
    auto_free char *error =
        mask_log(&seen->masker, json_get_text_or(json_get(seen->app, "State"), "Error", ""));
    check_oom_kill(seen, findings);
    if (state == STATE_PAUSED)
        findings_add(findings, seen, FINDING_PAUSED, "It is paused.");
    else if (!state_is_up(state) && *error)
        findings_add(findings, seen, FINDING_START_FAILED, "Docker could not start it: %.500s",
                     error);
    else if (state == STATE_CREATED)
        check_why_unstarted(seen, findings);
    else if (state == STATE_EXITED || state == STATE_DEAD)
        check_how_it_ended(seen, findings);
}

void check_restarts(const struct observations *seen, struct list *findings) {
    json_object *exit = observations_last(seen, WORDS("exited"));
    struct units_text code = container_state(seen->app) == STATE_RESTARTING
                                 ? units_format_count(container_exit_code(seen->app))
                             : json_get(exit, "exit_code")
                                 ? units_format_count(json_get_int(exit, "exit_code"))
                                 : (struct units_text){ "unknown" };
    int64_t restarts = json_get_int(seen->app, "RestartCount");
    if (standing_is_looping(seen)) {
        quote_last_words(seen, findings_add(findings, seen, FINDING_CRASH_LOOP,
                                            "Docker has restarted it %" PRId64
                                            " times; its last exit code was %s.",
                                            restarts, code.text));
        return;
    }
    bool is_wanted = seen->since && event_time(exit) >= seen->since;
    if (!exit || !state_is_up(container_state(seen->app)) ||
        !(is_wanted || (restarts && seen->now - event_time(exit) < HOUR)))
        return;
    struct finding *finding =
        findings_add(findings, seen, FINDING_RESTARTED,
                     "It exited with code %s, %s ago; %" PRId64 " times in a row.", code.text,
                     observations_age(seen, event_time(exit)).text, json_get_int(exit, "count"));
    finding->has_ended = is_wanted;
    finding->is_remark = !is_wanted;
}

static void check_past_health(const struct observations *seen, struct list *findings) {
    json_each (event, seen->since ? seen->events : NULL)
        if (text_is(json_get_text(event, "health"), "unhealthy") &&
            event_time(event) >= seen->since) {
            findings_add(findings, seen, FINDING_UNHEALTHY, "It turned unhealthy %s ago.",
                         observations_age(seen, event_time(event)).text)
                ->has_ended = true;
            return;
        }
}

void check_health(const struct observations *seen, struct list *findings) {
    json_object *failed = standing_failed_check(seen);
    if (!failed) {
        check_past_health(seen, findings);
        return;
    }
    auto_free char *masked = mask_log(&seen->masker, json_get_text_or(failed, "Output", ""));
    auto_free char *output = text_make_printable(text_tidy(masked));
    auto_free char *command = mask_arguments(
        &seen->masker, json_get(json_get(json_get(seen->app, "Config"), "Healthcheck"), "Test"));
    findings_add(findings, seen, FINDING_UNHEALTHY,
                 "Its health check (%.200s) has failed %" PRId64
                 " times in a row. Its last output: %.*s",
                 command + strcspn(command, " ") + (strchr(command, ' ') != NULL),
                 MAX(json_get_int(container_health(seen->app), "FailingStreak"), 1), QUOTED,
                 *output ? output : "none");
}
