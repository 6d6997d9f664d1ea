// Undoes a change: gives each of its paths the state that it had before.
#pragma once

#include "changes/journal.h"

struct restore_request {
    const struct manifest *change;
    int data;                // its copies
    bool is_forced;          // over conflicts, and without the files that have no copy
    struct journal *journal; // for the undo itself
    bool keeps_files;        // set by restore_run: no file is removed or overwritten
};

// The caller holds the sandbox's lock. Nothing that the change did not create is ever removed.
// After a failure other than a conflict some paths are restored, and a second run finishes the
// rest.
int restore_run(struct restore_request *request, struct problem *problem);
