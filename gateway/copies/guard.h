// Before the gateway pauses apps, it starts a process of its own that will unpause them if the
// gateway dies, hangs or takes too long. That is `sidebox unpause` (cli/host/unpause.c).
#pragma once

#include "base/op.h"
#include "base/text.h"

#define GUARD_COMMAND "unpause"

// Cancelling the operation has the guard act at once. It never calls back.
int guard_start(struct op **slot, const struct strings *container_ids, double seconds,
                struct error *err);
// Ends it when the apps run again, so that it does nothing. It accepts an empty slot.
void guard_dismiss(struct op **slot);
