// Waits until an app that has just been acted on is ready, or clearly will not be.
#pragma once

#include "gateway/call/call.h"
#include "gateway/tools/control/readiness.h"
#include "gateway/tools/observe.h"

struct ready_request {
    const char *action, *check; // the second may be NULL
    json_object *earlier;       // the probe from before the action, or NULL
    int64_t acted_at;           // on the Engine's clock
    bool has_rollback;
    // `app` is the last inspect, and is lent; it is NULL if there was none.
    void (*done)(struct call *call, json_object *app, struct judgement judgement);
    bool is_new;        // the container was made for this start, so all its life counts
    bool doubts_health; // see struct sighting
};

// For a procedure's call. Uses call->step, the session and the argument `wait_seconds`, and sets
// the result's `check`. What the request points to outlives the operation.
void ready_start(struct call *call, const struct ready_request *request);

// Sets the fields that tell how an app ended up, but for `logs` and `check`.
void ready_describe(json_object *result, const char *name, json_object *app,
                    struct judgement judgement);

#define READY_SHAPE                                                            \
    COMPOSE_SHAPE                                                              \
    "app state ready:boolean? ready_by error exit_code:integer? health? logs " \
    "check{reachable:boolean http_status:integer error hint}"

extern const struct argument argument_check, argument_ready_wait;
