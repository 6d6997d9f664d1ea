// Lists the apps of this host that a call's key reaches, with their states and addresses.
#pragma once

#include "gateway/call/call.h"

// `apps` is an array of listed containers (docker/inspect.h), and is lent.
typedef void neighbours_done(struct call *call, json_object *apps);

// Uses call->step. If the listing fails, the call does.
void neighbours_start(struct call *call, neighbours_done *done);
