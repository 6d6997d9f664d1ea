// Tries a configure's plan on a clone of its project, and applies it only if that becomes ready. It
// stores the step `rehearse`, and sets the result's `rehearsal`.
#pragma once

#include "gateway/call/call.h"

bool rehearsal_is_wanted(struct call *call);
void rehearsal_start(struct call *call);
// Returns whether the last stored step is its own. After a crash it only removes the clone.
bool rehearsal_resume(struct call *call);
