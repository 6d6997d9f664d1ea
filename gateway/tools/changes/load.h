// Loads the change that a call's `change_id` names, if its key may see that.
#pragma once

#include "common/manifest.h"
#include "gateway/call/call.h"

// For `points_to`.
bool load_points_to(json_object *arguments, const struct app_entry *entry, enum role *role);
int load_check(json_object *arguments, struct error *err); // and for `check`: tidies the ID

// The first member of a tool's state.
struct loaded {
    struct change change; // whose row it keeps
    json_object *app;
    struct blueprint *blueprint; // of the sandbox
    struct manifest manifest;    // empty if it has been dropped

    struct op *turn;
    void (*done)(struct call *call);
};
void loaded_clear(void *state);

// Uses call->step. After an error the call fails instead of `done` being called.
void load_start(struct call *call, void (*done)(struct call *call));
