// The next step for one app's sandbox, as a pure function of what was seen.
#pragma once

#include "reconcile/plan/identity.h"
#include "reconcile/plan/policy.h"

struct observed {
    enum role role;
    enum state app, sandbox;
    bool app_is_over;   // a finished Swarm task, or a container that did not opt in
    bool name_is_taken; // by a container that is not ours
    bool sandbox_left;  // its runner chose to exit, as it does when it loses its address
    bool guest_never_booted;
    int64_t app_started, sandbox_started, sandbox_finished;
    int64_t now; // on the Engine's clock, and up to a second behind it
};

// What one writer remembers of one app between passes. All zeroes is no memory, which is safe.
struct attempts {
    int64_t app_started;   // the run of the app that the rest is about
    int64_t counted_exit;  // the start of the sandbox whose exit is already accounted for
    int64_t reported_exit; // and that of the one whose guest's failure is in the log
    int failures;          // starts that failed or soon ended, in a row
    bool replaced;
    bool join_raced_app; // the app restarted while we were starting the sandbox
    bool was_running;
    bool has_warned; // that only the app's image has opted in
};

enum step {
    STEP_NONE,
    STEP_REPORT, // the name is taken
    STEP_WAIT,
    STEP_REMOVE,
    STEP_KILL,
    STEP_CREATE,
    STEP_START,
    STEP_RESTART, // a kill; the start follows once that has been observed
    STEP_REPLACE, // a removal; likewise
    STEP_BACK_OFF,
};

struct decision {
    enum step step;
    const char *reason;
};

enum { DECIDE_MAX_FAILURES = 3 };

// `app` and `sandbox` are inspected or listed, or NULL.
struct observed observed_of(const struct policy *policy, const char *app_id, json_object *app,
                            json_object *sandbox, enum role role, int64_t now);

// Gone for good, or never to run again: nothing of ours may be left.
bool observed_app_is_gone(const struct observed *seen);
bool observed_wants_sandbox(const struct observed *seen);

void attempts_note(struct attempts *attempts, const struct observed *seen);
struct decision decide(const struct observed *seen, const struct attempts *attempts);
