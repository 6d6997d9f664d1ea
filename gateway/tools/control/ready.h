// Waits until an app that has just been acted on is ready, or clearly will not be.
#pragma once

#include "gateway/call/call.h"

// `app` is the last inspect, and is lent.
typedef void ready_done(struct call *call, json_object *app, bool is_ready);

// Uses call->step, and the arguments `check` and `wait_seconds`. Sets the result's `check`.
void ready_start(struct call *call, ready_done *done);
