// Time as the loop sees it. The simulation replaces this module with a virtual clock.
#pragma once

#include "base/op.h"

// Seconds on a clock that never steps.
double timer_now(void);

// Calls `fire` once, after `seconds`; with 0, on the loop's next turn.
void timer_start(struct op **slot, double seconds, void (*fire)(void *owner), void *owner);
