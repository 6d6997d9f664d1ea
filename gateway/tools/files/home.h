// Expands a `path` argument that begins with ~.
#pragma once

#include "gateway/call/call.h"

// Returns false if there is nothing to expand. Otherwise it replaces the argument in time, and
// runs the tool again.
bool home_awaits(struct call *call);
