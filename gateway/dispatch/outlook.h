// Whether a call that waits for approval could still do what its approver is shown.
#pragma once

#include "gateway/dispatch/dispatch.h"

// The error, if there is one, is what the call would fail with if it were approved now. `tool` may
// be NULL.
void outlook_start(struct dispatcher *dispatcher, struct op **slot, const struct tool *tool,
                   const struct approval *approval, op_done *done, void *owner);
