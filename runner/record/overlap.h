// Finds the files of a change that another process writes while the job runs. Their state at the
// job's end is not the job's alone, so undoing it would take back someone else's write.
//
// The recorder sees each of the job's opens, and inotify sees everyone's writes and closes. A write
// or a close while the job has no open left to account for it is someone else's.
#pragma once

#include "runner/journal/journal.h"

// Call these once the journal has allowed the call, and before it happens.
void overlap_note_open(struct journal *journal, const struct place *file);
void overlap_note_move(struct journal *journal, const struct place *from, const struct place *to);

// Reads what inotify has, and tells the journal. The second is for just before it is sealed.
void overlap_look(struct journal *journal);
void overlap_look_last(struct journal *journal);

void overlap_forget(void); // when the job has ended
