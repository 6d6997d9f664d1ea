// Makes a clone of a call's subjects (sources.h), whose ID is the memory's `clone_id`. Each subject
// gets its `clone_entry`.
//
// A subject that has a `request`, an `image` and `mounts` is cloned as a configure would leave it.
#pragma once

#include "gateway/tools/copies/taking.h"

// A stage before the first stored step, for a clone that lasts this long.
void cloning_begin(struct call *call, double lifetime);
// It cannot be taken up again after a crash, and is then removed.
extern const struct sequence cloning_making;
extern const struct sequence cloning_removing;
