// Decides whether a key may connect an app to a network, or disconnect it: only if that network has
// another app in which the key may run commands. So the key gains no reach that it did not have.
#pragma once

#include "gateway/call/call.h"

// `network_id` is lent.
typedef void network_allowed(struct call *call, const char *network_id);

// Uses call->step and the argument `network`. If the answer is no, the call fails.
// `neighbours` is as neighbours.h gives it.
void network_check_start(struct call *call, json_object *neighbours, network_allowed *allowed);
