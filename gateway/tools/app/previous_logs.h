// The log of the container that a call's app had before, as history caught it.
#pragma once

#include "gateway/call/call.h"
#include "gateway/filter/log_tail.h"

// Uses call->step. It adds the lines that are newer than `since` to the tail, which outlives the
// call's step, and calls `done`. If there is no such container, the call fails instead.
void previous_logs_start(struct call *call, struct log_tail *tail, int64_t since, int64_t until,
                         void (*done)(struct call *call));
