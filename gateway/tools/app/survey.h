// Has an app's debugger survey it, for a call that can also do without.
#pragma once

#include "gateway/call/call.h"

// `usage` is as usage.h describes it, with the `time` of the survey, and is lent. It is NULL if
// `err` says why there is none.
typedef void survey_done(struct call *call, json_object *usage, const struct error *err);

enum survey_depth {
    SURVEY_PROCESSES,
    SURVEY_RESOURCES, // also samples the CPU, and looks at each mount
    SURVEY_CHANGES,   // also searches the mounts for files that are newer than the app's start
};

// Uses call->step, and leaves call->session as the debugger's. `app` is inspected.
void survey_start(struct call *call, json_object *app, enum survey_depth depth, survey_done *done);
