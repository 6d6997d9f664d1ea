// Waits until an app that has just been acted on is ready, or clearly will not be.
#pragma once

#include "gateway/call/call.h"
#include "gateway/tools/control/readiness.h"

struct ready_request {
    const char *action, *check; // the second may be NULL
    json_object *earlier;       // the probe from before the action, or NULL
    int64_t acted_at;           // on the Engine's clock
    bool has_rollback;
    // `app` is the last inspect, and is lent; it is NULL if there was none.
    void (*done)(struct call *call, json_object *app, struct judgement judgement);
};

// For a procedure's call. Uses call->step, the session and the argument `wait_seconds`, and sets
// the result's `check`. What the request points to outlives the operation.
void ready_start(struct call *call, const struct ready_request *request);
