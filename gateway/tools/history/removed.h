// The apps that history knows, and that have no container any more.
#pragma once

#include "gateway/call/call.h"

// Gives an array of entries' JSON, for those that the call's key reaches. Each has the ID of its
// last container, and also `had_finished`, `was_stopped` and `removed`, a time that is 0 while
// history catches up. The call needs USES_APPS and USES_HISTORY.
json_object *removed_list(const struct call *call);
