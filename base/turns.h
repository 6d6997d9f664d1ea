// Lets operations go one at a time, in the order of their asking.
#pragma once

#include "base/op.h"

// All zeroes has nobody waiting. It outlives the operations.
struct turns {
    struct list queue;
};

// Calls `begin` when the turn has come. The operation then holds the turn until it is cancelled.
void turns_wait(struct turns *turns, struct op **slot, void (*begin)(void *owner), void *owner);
