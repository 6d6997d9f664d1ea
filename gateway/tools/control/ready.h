// Waits until an app that has just been acted on is ready, or clearly will not be.
#pragma once

#include "gateway/call/call.h"

enum readiness {
    READINESS_READY,
    READINESS_UNREADY,
    READINESS_UNKNOWN, // the app stays up, but its check could not be made
};

// `app` is the last inspect, and is lent.
typedef void ready_done(struct call *call, json_object *app, enum readiness readiness);

// Uses call->step, and the arguments `check` and `wait_seconds`. Sets the result's `check`.
void ready_start(struct call *call, ready_done *done);
