#include "gateway/tools/diagnose/checks/errors.h"

#include <string.h>

#include "gateway/tools/diagnose/checks/standing.h"

static const int64_t LONGEST_WAIT = 4 * NANOSECONDS, SLACK = NANOSECONDS / 4,
                     LONGEST_SILENCE = 600 * NANOSECONDS, OLD_WORKERS_LAST = 10 * NANOSECONDS;
enum { REPEATS = 3, MAX_KEPT = 12 };

static int64_t last_of(json_object *group) {
    return json_get_int(group, "time");
}

static bool is_error(json_object *group) {
    return json_get_bool(group, "is_error") && !json_get_bool(group, "is_visitors");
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
    bool is_start_unread = seen->log.is_cut || could_begin < observations_log_start(seen);
    return is_well && due_by(group) &&
           (is_from_start || (is_start_unread && keeps_time_with_health_check(seen, group)));
}

// What all of one app's errors are judged against.
struct backdrop {
    const struct observations *seen;
    int64_t old_workers_end, renewed_at, log_start;
    struct buf moments; // of struct moment
};

// A request to any app of the project: ours, or a visitor's that failed.
struct moment {
    int64_t from, until;
    bool has_failed;
};

static void add_moments(struct backdrop *backdrop, const struct observations *other) {
    json_each (request, other->requests) {
        struct moment moment = { request_opens(request), request_closes(request),
                                 json_get_bool(request, "has_failed") };
        buf_add(&backdrop->moments, &moment, sizeof moment);
    }
    if (other->failed_at)
        buf_add(&backdrop->moments,
                &(struct moment){ other->failed_at - SLACK, other->failed_at + SLACK, true },
                sizeof(struct moment));
}

static bool came_with_request(const struct backdrop *backdrop, json_object *group, bool failed) {
    int64_t last = last_of(group);
    for (size_t at = 0; at < backdrop->moments.length; at += sizeof(struct moment)) {
        struct moment moment;
        memcpy(&moment, backdrop->moments.data + at, sizeof moment);
        if (moment.has_failed == failed && last >= moment.from && last <= moment.until)
            return true;
    }
    return false;
}

static bool is_quick(json_object *group) {
    return due_by(group) && due_by(group) - last_of(group) <= LONGEST_WAIT;
}

// One that repeats quickly must have come again since our own requests, which may be its cause.
static bool goes_on(const struct backdrop *backdrop, json_object *group) {
    const struct observations *seen = backdrop->seen;
    if (is_quick(group))
        return last_of(group) > seen->asked_until;
    return last_of(group) >= MAX(seen->mended_at, backdrop->old_workers_end) &&
           due_by(group) > seen->now && !came_with_request(backdrop, group, false);
}

double errors_need_wait(const struct observations *seen) {
    int64_t until = seen->now;
    json_each (group, container_state(seen->app) == STATE_RUNNING ? seen->log.groups : NULL)
        if (is_error(group) && is_quick(group) && last_of(group) <= seen->asked_until)
            until = MAX(until, due_by(group));
    return (double)(until - seen->now) / NANOSECONDS;
}

static bool is_open(const struct backdrop *backdrop, json_object *group) {
    return last_of(group) >= backdrop->renewed_at &&
           backdrop->seen->now - last_of(group) < LONGEST_SILENCE;
}

// A worker that nothing can be asked of, and whose last word was an error a moment ago.
static bool is_stuck_on(const struct backdrop *backdrop, json_object *group) {
    const struct observations *seen = backdrop->seen;
    return !seen->is_trusted && !due_by(group) && is_open(backdrop, group) &&
           last_of(group) >= seen->mended_at &&
           group == json_at(seen->log.groups, json_length(seen->log.groups) - 1) &&
           seen->now - last_of(group) < 60 * NANOSECONDS &&
           !came_with_request(backdrop, group, false);
}

static bool is_trouble(const struct backdrop *backdrop, json_object *group) {
    if (backdrop->seen->standing == STANDING_FAILING && is_open(backdrop, group))
        return true;
    return !is_habit(backdrop->seen, group) &&
           (came_with_request(backdrop, group, true) || goes_on(backdrop, group) ||
            is_stuck_on(backdrop, group));
}

// Returns whether there was room. Each that is kept is searched for many clues.
static bool keep(json_object *groups, json_object *group) {
    const char *text = json_get_text(group, "text");
    if (json_length(groups) == MAX_KEPT)
        return false;
    json_set_bool(group, "is_hearsay", log_status_of(text) || clue_is_in(CLUE_UPSTREAM, text));
    json_push(groups, json_object_get(group));
    return true;
}

static void sort_errors(struct observations *seen, const struct backdrop *backdrop,
                        json_object *earlier) {
    bool is_up = container_state(seen->app) == STATE_RUNNING && !standing_is_looping(seen);
    for (size_t i = json_length(seen->log.groups); i-- > 0;) {
        json_object *group = json_at(seen->log.groups, i);
        if (!(is_error(group) || last_of(group) == seen->failed_at) ||
            last_of(group) < backdrop->log_start)
            continue;
        bool counts = is_up ? is_trouble(backdrop, group) : seen->standing == STANDING_FAILING;
        seen->more_errors += !keep(counts ? seen->errors : earlier, group) && counts;
        if (counts || (is_up && is_open(backdrop, group) && !is_habit(seen, group)))
            keep(seen->open_errors, group);
    }
}

// After a reload the old workers finish what they had begun, with the errors that they had before.
static int64_t old_workers_end_at(const struct observations *seen) {
    int64_t signalled = observations_signalled_at(seen);
    json_each (group, signalled > container_time(seen->app, "StartedAt") ? seen->log.groups : NULL)
        if (is_error(group) && json_get_int(group, "first_time") < signalled &&
            last_of(group) > signalled - 60 * NANOSECONDS)
            return signalled + OLD_WORKERS_LAST;
    return 0;
}

void errors_judge(struct observations *seen) {
    int64_t old_workers_end = old_workers_end_at(seen);
    struct backdrop backdrop = { seen, old_workers_end,
                                 MAX(old_workers_end, observations_renewed_at(seen)),
                                 observations_log_start(seen) };
    auto_json *earlier = json_new_array();
    each_of_project (other, seen)
        add_moments(&backdrop, other);
    json_drop(&seen->errors);
    json_drop(&seen->open_errors);
    seen->errors = json_new_array();
    seen->open_errors = json_new_array();
    seen->more_errors = 0;
    sort_errors(seen, &backdrop, earlier);
    buf_free(&backdrop.moments);
    // What it complained of as it started is all that a failing app may ever say.
    json_each (group,
               seen->standing == STANDING_FAILING && !json_length(seen->errors) ? earlier : NULL)
        if (last_of(group) >= container_time(seen->app, "StartedAt"))
            keep(seen->errors, group);
}

const char *errors_find(json_object *groups, enum clue clue) {
    json_each (group, groups)
        if (clue_is_in(clue, json_get_text(group, "text")))
            return json_get_text(group, "text");
    return NULL;
}
