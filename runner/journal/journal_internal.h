// A journal's two files in the spool: the log, which lets a change outlive a crash of its writer,
// and the copies. Each function returns -1 if the disk has no room.
#pragma once

#include "runner/journal/journal.h"

int journal_create_files(struct journal *journal);

// Also takes the room that the entry will need in the manifest, if it is new.
int journal_log_entry(struct journal *journal, const struct change_entry *entry, bool is_new);
int journal_log_gap(struct journal *journal);
// Replaces all that the log holds with the journal's manifest as it is now.
int journal_rewrite_log(struct journal *journal);

// Copies what is at the place, as the entry's content before. Returns why it could not.
enum wire_gap journal_copy(struct journal *journal, struct change_entry *entry,
                           const struct place *place);

int64_t journal_now_us(void);
