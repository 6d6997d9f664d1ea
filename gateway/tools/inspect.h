// Inspects a call's app, for the tools that use the Engine.
#pragma once

#include "gateway/call/call.h"

// Uses call->step. If the inspect fails, or the key no longer reaches the app, the call fails
// instead of `done` being called.
void inspect_start(struct call *call, void (*done)(struct call *call, json_object *app));

// Fails unless the inspected container is still the call's app, under a name that its key reaches.
int inspect_check(const struct call *call, json_object *app, struct error *err);
