// One pass over one app: observe, take the next step, and repeat until nothing is left to do.
// Each step is logged here; what went wrong is left to the caller to report.
#pragma once

#include "reconcile/gather.h"
#include "reconcile/observe.h"

enum pass_goal {
    GOAL_CONVERGE,
    GOAL_RESTART, // first kill the sandbox, if the app may have one
    GOAL_REPLACE, // first remove it, even if the app is down; the caller has seen to its image
    GOAL_TIDY,    // only kill or remove what must go, and start nothing
};

enum pass_outcome {
    PASS_SETTLED,
    PASS_UNFINISHED, // an image has arrived, or the app keeps changing: run another
    PASS_STALLED,    // the Engine failed or refused a request, which may pass at any moment
    PASS_FAILED,     // the image, the name or the sandbox itself is at fault; try again later
    PASS_REFUSED,    // the app's labels or network rule a sandbox out
};

struct pass_result {
    enum pass_outcome outcome;
    const struct error *err;               // unless it is settled or unfinished
    const struct observation *observation; // the last one; NULL if none succeeded
    struct blueprint *blueprint;           // may be NULL
    bool is_unobserved; // an inspect failed, so the error says nothing about the sandbox
    bool started;       // whether it started the sandbox
};

struct pass_request {
    const char *app_id;
    const char *app_name; // for the log, should the app be gone; may be NULL
    enum role role;
    enum pass_goal goal;
    struct attempts *attempts;   // outlives the pass
    bool dry_run;                // logs the first step instead of taking it
    bool defers;                 // gives another writer 2 s before it kills
    bool needs_blueprint;        // a running sandbox also gets one, or is refused
    void (*parked)(void *owner); // optional: from now on it only waits for an image
    void (*done)(void *owner, const struct pass_result *result);
    void *owner;
    // Optional, for a container that removes itself when it exits and so leaves no trace of that.
    // The pass counts its starts here, and gives up at three. The owner zeroes it once one works.
    int *unproven_starts;
};

void pass_start(const struct site *site, struct op **slot, const struct pass_request *request);
