#include "gateway/tools/diagnose/checks/errors.h"

#include "gateway/tools/diagnose/checks/standing.h"

static const int64_t LONGEST_WAIT = 4 * NANOSECONDS, SLACK = NANOSECONDS / 4,
                     LONGEST_SILENCE = 600 * NANOSECONDS;
enum { REPEATS = 3 };

static int64_t last_of(json_object *group) {
    return json_get_int(group, "time");
}

static bool is_error(json_object *group) {
    return json_get_bool(group, "is_error") &&
           !clue_is_in(CLUE_CLIENT, json_get_text(group, "text"));
}

// By when an error that repeats would have come again; or 0 for one that does not.
static int64_t due_by(json_object *group) {
    return json_get_int(group, "count") < REPEATS
               ? 0
               : last_of(group) + MIN(2 * json_get_int(group, "gap") + SLACK, LONGEST_SILENCE);
}

static bool keeps_time_with_health_check(const struct observations *seen, json_object *group) {
    json_object *check = json_get(json_get(seen->app, "Config"), "Healthcheck");
    int64_t every = json_get_int(check, "Interval") ? json_get_int(check, "Interval")
                                                    : 30 * NANOSECONDS,
            gap = json_get_int(group, "gap");
    return check && gap > every - SLACK && gap < every + every / 4 + SLACK;
}

// A database logs what its clients do wrong, a health check among them. A worker has no clients.
static bool is_habit(const struct observations *seen, json_object *group) {
    int64_t could_begin = MAX(container_time(seen->app, "StartedAt"), seen->log.first_ready);
    bool is_from_start = json_get_int(group, "first_time") <=
                         could_begin + 2 * json_get_int(group, "gap") + NANOSECONDS;
    bool is_well =
        seen->standing == STANDING_WELL || (seen->is_trusted && json_length(seen->listeners));
    return is_well && due_by(group) &&
           (is_from_start || (seen->log.is_cut && keeps_time_with_health_check(seen, group)) ||
            (could_begin < observations_log_start(seen) &&
             keeps_time_with_health_check(seen, group)));
}

// Whether it came with one of the project's requests that failed, or with one that did not.
static bool came_with_request(const struct observations *seen, json_object *group, bool failed) {
    each_of_project (other, seen) {
        json_each (request, other->requests)
            if (request_covers(request, last_of(group)) &&
                request_has_failed(other, request) == failed)
                return true;
        int64_t answered = failed ? standing_last_failed_answer(other) : 0;
        if (answered && llabs(last_of(group) - answered) < SLACK)
            return true;
    }
    return false;
}

static bool is_quick(json_object *group) {
    return due_by(group) && due_by(group) - last_of(group) <= LONGEST_WAIT;
}

// One that repeats quickly must have come again since our own requests, which may be its cause.
static bool goes_on(const struct observations *seen, json_object *group) {
    if (is_quick(group))
        return last_of(group) > seen->asked_until;
    each_of_project (other, seen)
        if (last_of(group) < MAX(observations_remedied_at(other), other->log.last_ready))
            return false;
    return due_by(group) > seen->now && !came_with_request(seen, group, false);
}

double errors_need_wait(const struct observations *seen) {
    int64_t until = seen->now;
    json_each (group, container_state(seen->app) == STATE_RUNNING ? seen->log.groups : NULL)
        if (is_error(group) && is_quick(group) && last_of(group) <= seen->asked_until)
            until = MAX(until, due_by(group));
    return (double)(until - seen->now) / NANOSECONDS;
}

static bool is_open(const struct observations *seen, json_object *group) {
    return last_of(group) >= observations_renewed_at(seen) &&
           seen->now - last_of(group) < LONGEST_SILENCE;
}

// A worker that nothing can be asked of, and whose last word was an error a moment ago.
static bool is_stuck_on(const struct observations *seen, json_object *group) {
    each_of_project (other, seen)
        if (last_of(group) < MAX(observations_remedied_at(other), other->log.last_ready))
            return false;
    return !seen->is_trusted && !due_by(group) && is_open(seen, group) &&
           group == json_at(seen->log.groups, json_length(seen->log.groups) - 1) &&
           seen->now - last_of(group) < 60 * NANOSECONDS && !came_with_request(seen, group, false);
}

static bool is_trouble(const struct observations *seen, json_object *group) {
    if (seen->standing == STANDING_FAILING && is_open(seen, group))
        return true;
    return !is_habit(seen, group) && (came_with_request(seen, group, true) ||
                                      goes_on(seen, group) || is_stuck_on(seen, group));
}

void errors_judge(struct observations *seen) {
    bool is_up = container_state(seen->app) == STATE_RUNNING && !standing_is_looping(seen);
    int64_t answered = standing_last_failed_answer(seen);
    json_object *earlier = json_new_array();
    json_drop(&seen->errors);
    json_drop(&seen->open_errors);
    seen->errors = json_new_array();
    seen->open_errors = json_new_array();
    for (size_t i = json_length(seen->log.groups); i-- > 0;) {
        json_object *group = json_at(seen->log.groups, i);
        if (!(is_error(group) || (answered && last_of(group) == answered)) ||
            last_of(group) < observations_log_start(seen))
            continue;
        bool counts = is_up ? is_trouble(seen, group) : seen->standing == STANDING_FAILING;
        json_push(counts ? seen->errors : earlier, json_object_get(group));
        if (counts || (is_up && is_open(seen, group) && !is_habit(seen, group)))
            json_push(seen->open_errors, json_object_get(group));
    }
    // What it complained of as it started is all that a failing app may ever say.
    json_each (group,
               seen->standing == STANDING_FAILING && !json_length(seen->errors) ? earlier : NULL)
        if (last_of(group) >= container_time(seen->app, "StartedAt"))
            json_push(seen->errors, json_object_get(group));
    json_object_put(earlier);
}

const char *errors_find(json_object *groups, enum clue clue) {
    json_each (group, groups)
        if (clue_is_in(clue, json_get_text(group, "text")))
            return json_get_text(group, "text");
    return NULL;
}

bool errors_is_hearsay(json_object *group) {
    const char *text = json_get_text(group, "text");
    return log_status_of(text) || clue_is_in(CLUE_UPSTREAM, text);
}
