// The job that undoes a change. Its stdin is frames: an ENTRY for each piece of the manifest, a
// CONTENT for each piece of the copies, and END.
#pragma once

#include "runner/journal/journal.h"

// Nothing changes until all of that has arrived.
int undo_run(struct wire_view request, struct journal *journal, struct problem *problem);
