// Decides whether a key may take an action on an app as that is now.
#pragma once

#include "gateway/call/call.h"

// All is lent until the state is next replaced. The last two may be NULL: the ID of the argument
// `network`, and the app's label sandbox.check.
typedef void permit_done(struct call *call, json_object *app, const char *network_id,
                         const char *label_check);

// Uses call->step and call->state. If the answer is no, the call fails.
void permit_start(struct call *call, permit_done *done);
