#include "gateway/tools/diagnose/checks/standing.h"

#include <string.h>

#include "gateway/tools/diagnose/checks/clues.h"

enum { LOOP_SECONDS = 60, ANSWER_SECONDS = 300 };
// A server may log a request just after it has answered it.
static const int64_t BEFORE_REQUEST = NANOSECONDS / 200, AFTER_REQUEST = NANOSECONDS / 10;

// An app that was restarted until its database was up has left the loop once it outlasts its
// earlier runs.
bool standing_is_looping(const struct observations *seen) {
    json_object *exit = observations_last(seen, WORDS("exited"));
    double up = (double)(seen->now - container_time(seen->app, "StartedAt")) / NANOSECONDS,
           lasted =
               json_get(exit, "ran_seconds") ? json_get_number(exit, "ran_seconds") : LOOP_SECONDS;
    bool has_answered = false;
    json_each (request, seen->requests)
        has_answered |= json_get(request, "http_status") &&
                        json_get_int(request, "began") > container_time(seen->app, "StartedAt");
    return container_state(seen->app) == STATE_RESTARTING ||
           (container_state(seen->app) == STATE_RUNNING &&
            json_get_int(seen->app, "RestartCount") >= 2 &&
            up < MIN(has_answered ? lasted : 2 * lasted + 1, LOOP_SECONDS));
}

json_object *standing_failed_check(const struct observations *seen) {
    json_object *health = json_get(json_get(seen->app, "State"), "Health"),
                *log = json_get(health, "Log"), *last = json_at(log, json_length(log) - 1);
    const char *status = json_get_text(health, "Status"),
               *output = json_get_text_or(last, "Output", "");
    bool cannot_run = json_get_int(last, "ExitCode") &&
                      text_holds_one_of(output, WORDS(": not found", "command not found",
                                                      "executable file not found"));
    return container_state(seen->app) == STATE_RUNNING &&
                   (text_is(status, "unhealthy") || (text_is(status, "starting") && cannot_run))
               ? (last ? last : health)
               : NULL;
}

bool request_covers(json_object *request, int64_t time) {
    return time >= json_get_int(request, "began") - BEFORE_REQUEST &&
           time <= json_get_int(request, "ended") + AFTER_REQUEST;
}

// A page that is missing or forbidden is no error of the server's, unless the server says so.
static bool is_own_fault(const struct observations *seen, json_object *request) {
    json_each (group, seen->log.groups) {
        const char *line = json_get_text(group, "text");
        if (request_covers(request, json_get_int(group, "time")) &&
            (clue_is_in(CLUE_DENIED, line) ||
             (json_get_bool(group, "is_error") && strstr(line, "\"GET / ") &&
              !clue_is_in(CLUE_CLIENT, line))))
            return true;
    }
    return false;
}

// Only the owner's check is known to deserve a good answer. A port may speak anything, and a
// server need not have a page at /.
bool request_has_failed(const struct observations *seen, json_object *request) {
    int64_t status = json_get_int(request, "http_status");
    const char *stage = json_get_text(request, "failed_stage");
    if (json_get_bool(request, "is_check"))
        return status >= 400 || (stage && !text_is(stage, "tls"));
    return json_get_bool(request, "redirects_to_itself") ||
           (status >= 500 && status != 501 && status != 505) ||
           (status >= 400 && is_own_fault(seen, request)) ||
           (json_get_bool(request, "expects_http") && text_is(stage, "http") &&
            text_is(json_get_text(request, "error"), "Timed out"));
}

// A page that worked until something in the project was changed, and is refused since.
static bool has_regressed(const struct observations *seen, json_object *answer) {
    int64_t status = json_get_int(answer, "status"), good_at = json_get_int(answer, "good_at");
    each_of_project (other, seen)
        json_each (event, good_at && (status == 400 || status == 403 || status == 404)
                              ? other->events
                              : NULL)
            if (event_is_suspect(event) && event_time(event) > good_at &&
                event_time(event) < json_get_int(answer, "time"))
                return true;
    return false;
}

// Whatever was done to any app of the project may have mended it.
int64_t standing_last_failed_answer(const struct observations *seen) {
    int64_t last = 0, over = seen->now - ANSWER_SECONDS * NANOSECONDS;
    json_each_member (member, seen->log.answers) {
        json_object *answer = json_member_value(member);
        int64_t status = json_get_int(answer, "status");
        if ((status >= 500 && status != 501) || has_regressed(seen, answer))
            last = MAX(last, json_get_int(answer, "time"));
    }
    each_of_project (other, seen)
        over = last ? MAX(over, MAX(observations_remedied_at(other), other->log.last_ready)) : over;
    return last > over ? last : 0;
}

static enum standing standing_of(const struct observations *seen) {
    json_object *state = json_get(seen->app, "State");
    bool is_well = text_is(json_get_text(json_get(state, "Health"), "Status"), "healthy");
    if (container_state(seen->app) == STATE_EXITED && !container_exit_code(seen->app))
        return STANDING_UNKNOWN;
    if (container_state(seen->app) != STATE_RUNNING || standing_is_looping(seen) ||
        standing_failed_check(seen) || standing_last_failed_answer(seen))
        return STANDING_FAILING;
    json_each (request, seen->requests) {
        if (request_has_failed(seen, request))
            return STANDING_FAILING;
        is_well |= json_get_bool(request, "reachable");
    }
    return is_well ? STANDING_WELL : STANDING_UNKNOWN;
}

void standing_judge(struct list *all) {
    list_each (struct observations, seen, all)
        seen->standing = standing_of(seen);
    list_each (struct observations, seen, all) {
        bool has[STANDING_FAILING + 1] = { 0 };
        each_of_project (other, seen)
            has[other->standing] = true;
        seen->is_trusted =
            seen->standing == STANDING_WELL || (has[STANDING_WELL] && !has[STANDING_FAILING]);
    }
}
