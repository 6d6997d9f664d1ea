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
    json_object *health = container_health(seen->app), *log = json_get(health, "Log"),
                *last = json_at(log, json_length(log) - 1);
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

int64_t request_opens(json_object *request) {
    return json_get_int(request, "began") - BEFORE_REQUEST;
}

int64_t request_closes(json_object *request) {
    return json_get_int(request, "ended") + AFTER_REQUEST;
}

bool request_covers(json_object *request, int64_t time) {
    return time >= request_opens(request) && time <= request_closes(request);
}

// A page that is missing or forbidden is no error of the server's, unless the server says so.
static bool is_own_fault(const struct observations *seen, json_object *request) {
    json_each (group, seen->log.groups) {
        const char *line = json_get_text(group, "text");
        if (request_covers(request, json_get_int(group, "time")) &&
            (clue_is_in(CLUE_DENIED, line) ||
             (json_get_bool(group, "is_error") && strstr(line, "\"GET / ") &&
              !json_get_bool(group, "is_visitors"))))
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

// `suspects` are the times of the last revision or change of each app of the project.
static bool has_regressed(json_object *answer, json_object *suspects) {
    int64_t status = json_get_int(answer, "status"), good_at = json_get_int(answer, "good_at");
    json_each (suspect,
               good_at && (status == 400 || status == 403 || status == 404) ? suspects : NULL)
        if (json_object_get_int64(suspect) > good_at &&
            json_object_get_int64(suspect) < json_get_int(answer, "time"))
            return true;
    return false;
}

// A page fails if it gives a 5xx, or if it worked until something was changed and is refused since.
// Whatever was done to any app of the project may have mended it.
static void judge_access_log(struct observations *seen) {
    auto_json *suspects = json_new_array();
    int64_t last = 0;
    seen->mended_at = 0;
    each_of_project (other, seen) {
        seen->mended_at = MAX(seen->mended_at, other->own_mended_at);
        if (other->suspect_at)
            json_push(suspects, json_object_new_int64(other->suspect_at));
    }
    json_each_member (member, seen->log.answers) {
        json_object *answer = json_member_value(member);
        int64_t status = json_get_int(answer, "status");
        if ((status >= 500 && status != 501) || has_regressed(answer, suspects))
            last = MAX(last, json_get_int(answer, "time"));
    }
    seen->failed_at =
        last > MAX(seen->mended_at, seen->now - ANSWER_SECONDS * NANOSECONDS) ? last : 0;
}

static enum standing standing_of(const struct observations *seen) {
    bool is_well = text_is(container_health_status(seen->app), "healthy");
    if (container_state(seen->app) == STATE_EXITED && !container_exit_code(seen->app))
        return STANDING_UNKNOWN;
    if (container_state(seen->app) != STATE_RUNNING || standing_is_looping(seen) ||
        standing_failed_check(seen) || seen->failed_at)
        return STANDING_FAILING;
    json_each (request, seen->requests) {
        if (json_get_bool(request, "has_failed"))
            return STANDING_FAILING;
        is_well |= json_get_bool(request, "reachable");
    }
    return is_well ? STANDING_WELL : STANDING_UNKNOWN;
}

void standing_judge(struct list *all) {
    list_each (struct observations, seen, all) {
        seen->own_mended_at = MAX(observations_remedied_at(seen), seen->log.last_ready);
        json_each (event, seen->events)
            if (!seen->suspect_at && event_is_suspect(event))
                seen->suspect_at = event_time(event);
        json_each (request, seen->requests)
            json_set_bool(request, "has_failed", request_has_failed(seen, request));
    }
    list_each (struct observations, seen, all) {
        judge_access_log(seen);
        seen->standing = standing_of(seen);
    }
    list_each (struct observations, seen, all) {
        bool has[STANDING_FAILING + 1] = { 0 };
        each_of_project (other, seen)
            has[other->standing] = true;
        seen->is_trusted =
            seen->standing == STANDING_WELL || (has[STANDING_WELL] && !has[STANDING_FAILING]);
    }
}
