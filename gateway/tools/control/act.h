// Takes one action on an app, and does not wait for it to be ready.
#pragma once

#include "gateway/call/call.h"

// ERR_CONFLICT means that the Engine tried and failed, and ERR_DISCONNECTED that it may have acted.
// After any other error the app has not been started or signalled.
typedef void act_done(struct call *call, const struct error *err);

// `order` is { action, signal, network, network_id }. Uses call->step, call->state and the session.
void act_start(struct call *call, json_object *order, act_done *done);

// Turns the call to the container of this entry first. `action` is one that takes no arguments.
void act_start_on(struct call *call, json_object *entry, const char *action, act_done *done);
act_done act_end_stage; // for a stage that has nothing more to do

// An order as an inner call, whose arguments are the order, so that it has its own audit lines.
extern const struct tool tool_act;
