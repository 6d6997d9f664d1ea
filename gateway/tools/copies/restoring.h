// Puts the snapshot that the memory names as `restored_id` back. What it replaces becomes a
// snapshot too, as taking.h has it.
//
// The caller stores a step before each of the last three. After a failure or a crash in the second
// the data is wholly old, and the last applies. Once the third has begun there is only the way
// forward.
#pragma once

#include "gateway/tools/copies/taking.h"

extern const struct sequence restoring_planning; // changes nothing
extern const struct sequence
    restoring_staging; // stops the apps, snapshots, and copies beside their data
extern const struct sequence restoring_swapping;  // and starts the apps
extern const struct sequence restoring_giving_up; // likewise
