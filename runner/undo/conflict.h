// Checks, before an undo touches anything, that nobody has built on what it would take away.
#pragma once

#include "runner/undo/undoing.h"

// Reports each path that is in the way. One that is already as it was before passes, so an undo
// that was interrupted can be finished. Force overrides all but a file that is open for writing.
void conflict_check_all(struct undoing *undoing);

// Looks again just before a file is removed or overwritten. Returns whether that may go ahead.
bool conflict_check_again(struct undoing *undoing, const struct change_entry *entry,
                          struct place *place);
