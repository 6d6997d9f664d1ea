// Works on every app that a call covers: its one app, those of its `project`, or all that its key
// sees. Peers that have any are sent the same call. Those that do not answer go in the result's
// `unreachable`.
#pragma once

#include "gateway/call/inner.h"

struct fan_out_request {
    // Begins an operation for one of this host's apps. A NULL result leaves the app out. With no
    // such function, the apps are only listed.
    void (*start)(struct call *call, const struct app_entry *entry, struct op **slot,
                  inner_done *done, void *owner);
    bool goes_on_after_errors; // or else the first one fails the call
    // `own` has { entry, result } or { entry, error } for each app; `peers` has their whole
    // results.
    void (*done)(struct call *call, json_object *own, json_object *peers);
    bool skips_finished_tasks; // unless the call names one
    bool skips_replaced;       // containers whose app has a newer one; needs USES_HISTORY
    json_object *entries;      // if set, it works on these of the call's project, and asks nobody
};

// Uses call->step, and needs USES_APPS.
void fan_out_start(struct call *call, const struct fan_out_request *request);
// Fails a call whose `project` turned out to have no app.
void fan_out_refuse_project(struct call *call);

#define FAN_OUT_SHAPE "unreachable[]{node address error} "
