// `undo_on_failure`: if the app does not become ready, undoes changes and repeats the action.
#pragma once

#include "gateway/tools/control/ready.h"

extern const struct argument argument_undo_on_failure;

// Fails the call if one of the changes is unknown or cannot be undone, and otherwise goes on.
// Uses call->step and call->state.
void rollback_check(struct call *call, void (*then)(struct call *call));

// Ends a call whose result has the action's outcome.
void rollback_if_unready(struct call *call, enum readiness readiness);
