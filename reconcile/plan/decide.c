#include "reconcile/plan/decide.h"

#include "base/text.h"
#include "base/timestamp.h"
#include "common/wire/vm.h"

static const int64_t QUICK_EXIT = 5 * NANOSECONDS;

// How far ahead of our reading of the Engine's clock a true timestamp can be.
static const int64_t CLOCK_SLACK = 2 * NANOSECONDS;

struct observed observed_of(const struct policy *policy, const char *app_id, json_object *app,
                            json_object *sandbox, enum role role, int64_t now) {
    const char *served = sandbox_app_id(container_name(sandbox), container_labels(sandbox), NULL);
    bool is_included = text_is(served, app_id) && sandbox_is_of_included(container_labels(sandbox));
    bool is_app = container_is_app(policy, container_name(app), container_labels(app));
    return (struct observed){
        .role = role,
        .app = container_state(app),
        .sandbox = container_state(sandbox),
        .app_is_over = container_is_finished_task(app) || !(is_app || is_included),
        .name_is_taken = sandbox && !text_is(served, app_id),
        .sandbox_left = container_exit_code(sandbox) == 0,
        .guest_never_booted = container_exit_code(sandbox) == VM_EXIT_NO_BOOT,
        .app_started = container_time(app, "StartedAt"),
        .sandbox_started = container_time(sandbox, "StartedAt"),
        .sandbox_finished = container_time(sandbox, "FinishedAt"),
        .now = now,
    };
}

static bool began_before_app(const struct observed *seen) {
    return seen->sandbox_started < seen->app_started &&
           seen->app_started <= seen->now + CLOCK_SLACK;
}

void attempts_note(struct attempts *attempts, const struct observed *seen) {
    if (attempts->app_started != seen->app_started) {
        attempts->app_started = seen->app_started;
        attempts->failures = 0;
        attempts->replaced = false;
    }
    bool is_up = state_is_up(seen->sandbox);
    attempts->join_raced_app &= is_up;
    if (!seen->sandbox_started || seen->sandbox_started == attempts->counted_exit)
        return;
    if ((is_up ? seen->now : seen->sandbox_finished) - seen->sandbox_started >= QUICK_EXIT &&
        !seen->guest_never_booted) {
        attempts->failures = 0;
        attempts->replaced = false;
    } else if (seen->sandbox == STATE_EXITED && state_is_up(seen->app) && !began_before_app(seen)) {
        // A runner that exits with 0 has lost its network address. The sandbox is not damaged, so
        // such exits never add up to a replacement.
        attempts->failures =
            seen->sandbox_left ? MAX(attempts->failures, 1) : attempts->failures + 1;
    }
    if (!is_up)
        attempts->counted_exit = seen->sandbox_started;
}

static const char *why_app_is_over(const struct observed *seen) {
    if (seen->app == STATE_ABSENT || seen->app == STATE_REMOVING)
        return "app removed";
    if (seen->app == STATE_DEAD)
        return "app is dead";
    if (seen->app_is_over)
        return seen->app == STATE_EXITED ? "app's task finished" : "app did not opt in";
    return NULL;
}

bool observed_app_is_gone(const struct observed *seen) {
    return why_app_is_over(seen) != NULL;
}

bool observed_wants_sandbox(const struct observed *seen) {
    return !observed_app_is_gone(seen) && (state_is_up(seen->app) || !roles[seen->role].joins_app);
}

static struct decision decide_start(const struct observed *seen, const struct attempts *attempts) {
    if (attempts->failures >= DECIDE_MAX_FAILURES)
        return (struct decision){ attempts->replaced ? STEP_BACK_OFF : STEP_REPLACE,
                                  "sandbox keeps failing" };
    const struct role_traits *role = &roles[seen->role];
    if (role->is_on_demand || !seen->sandbox_started)
        return (struct decision){ STEP_START, role->start_reason };
    return (struct decision){ STEP_START,
                              began_before_app(seen) ? "app restarted" : "sandbox had stopped" };
}

struct decision decide(const struct observed *seen, const struct attempts *attempts) {
    const char *over = why_app_is_over(seen);
    bool is_up = state_is_up(seen->sandbox);
    if (seen->name_is_taken)
        return (struct decision){ over ? STEP_NONE : STEP_REPORT, "name is taken" };
    if (seen->sandbox == STATE_REMOVING)
        return (struct decision){ STEP_WAIT, "sandbox is being removed" };
    if (over)
        return (struct decision){ seen->sandbox == STATE_ABSENT ? STEP_NONE : STEP_REMOVE, over };
    if (!observed_wants_sandbox(seen))
        return (struct decision){ is_up ? STEP_KILL : STEP_NONE, seen->app == STATE_RESTARTING
                                                                     ? "app is restarting"
                                                                     : "app stopped" };
    // The app's last process cannot end while a frozen one is in its namespace.
    if (seen->sandbox == STATE_PAUSED && roles[seen->role].joins_processes)
        return (struct decision){ STEP_KILL, "paused, it would keep the app from stopping" };
    if (seen->sandbox == STATE_DEAD)
        return (struct decision){ STEP_REMOVE, "sandbox is dead" };
    if (seen->sandbox == STATE_ABSENT)
        return (struct decision){ STEP_CREATE, roles[seen->role].start_reason };
    if (!is_up)
        return decide_start(seen, attempts);
    if (roles[seen->role].joins_app && (began_before_app(seen) || attempts->join_raced_app))
        return (struct decision){ STEP_RESTART, "app restarted" };
    return (struct decision){ STEP_NONE, "sandbox is running" };
}
