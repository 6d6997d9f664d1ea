// The writes of an undo, each to one path that is locked. All return -1 and set errno on failure.
#pragma once

#include "runner/undo/undoing.h"

typedef int put_back_step(struct undoing *undoing, const struct change_entry *entry,
                          struct place *place);

// Removes what the change made, unless the old content can replace it in one step.
put_back_step put_back_remove;
// Restores a path that was a file's first name, or its only one. The second joins the others to it.
put_back_step put_back_first_name, put_back_other_name;
