// Undoes renames by renaming, so that whoever has a file open goes on with the same file. One whose
// old name is not free yet waits aside, under a name that a second run can work out.
#pragma once

#include "runner/undo/undoing.h"

// Finds out where each moved file is now.
void move_back_locate(struct undoing *undoing);

// These take the entry of the file's old path, and return -1 and set errno on failure. The first
// takes the file from where the change put it. The second brings it to the place, from aside.
int move_back_begin(struct undoing *undoing, const struct change_entry *entry);
int move_back_end(struct undoing *undoing, const struct change_entry *entry, struct place *place);

// Renames, and records that as far as it can.
int move_back_rename(struct undoing *undoing, const struct place *from, const struct place *to);
