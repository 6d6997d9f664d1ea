// Judges a job's fallocate, which can take a whole disk between two looks at its free space.
#pragma once

#include "runner/record/traps.h"

// What one job has been granted.
struct allocations {
    int64_t below_floor;
    int last_file;       // or -1; the owner closes it
    int64_t last_target; // the room that it has once the last call is done
};

// Whether the held call leaves its file system above the floor, or is small.
bool allocation_is_allowed(struct allocations *granted, const struct trapped *call);
