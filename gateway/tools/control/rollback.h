// The changes of `undo_on_failure`: whether they could be undone, and undoing them.
#pragma once

#include "gateway/call/call.h"

extern const struct argument argument_undo_on_failure;

// A part of the tool's `check`. It leaves a list of IDs, or no such argument.
int rollback_check_arguments(json_object *arguments, struct error *err);

// Both use call->step and call->state.

// Fails the call unless all could be undone with the app down. Otherwise it lends a diff
// of what that would do.
void rollback_foresee(struct call *call, void (*then)(struct call *call, const char *diff));

// Undoes them, newest first, and sets the result's `undone`. It notes one that fails, and goes on.
void rollback_undo(struct call *call, void (*then)(struct call *call));
