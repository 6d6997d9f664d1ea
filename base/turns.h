// Lets operations go a few at a time, in the order of their asking.
#pragma once

#include "base/list.h"
#include "base/op.h"

// Operations wait in named lines, which do not hold each other up. It outlives them.
struct turns {
    size_t width; // how many of one line go at once; 0 for one
    struct list queue;
};

// Calls `begin` when the turn has come. The operation then holds the turn until it is cancelled.
void turns_wait(struct turns *turns, const char *line, struct op **slot, void (*begin)(void *owner),
                void *owner);
