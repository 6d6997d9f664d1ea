// What the parts of a restore share: conflict.c checks, move_back.c renames, and put_back.c writes.
#pragma once

#include "runner/journal/journal.h"

struct restore_request {
    const struct manifest *change;
    int data;                // its copies
    bool is_forced;          // over conflicts, and without the files that have no copy
    struct journal *journal; // for the undo itself
    bool is_dry;             // it ends after the first check
};

#define UNDOING_IS_OPEN "is open for writing"
// Where a file is put together. The name is fixed, so that one that is left over is found.
#define UNDOING_DRAFT ".sidebox-undo"

// Enough to tell that a file has been written or replaced.
struct signature {
    uint64_t inode;
    int64_t size, seconds, nanoseconds;
};

struct progress {
    struct signature checked;
    bool is_left_alone, is_restored;
    enum { MOVED_AT_TARGET, MOVED_ASIDE, MOVED_HOME, MOVED_MISSING } moved;
};

struct undoing {
    struct restore_request request;
    struct progress *progress; // for each entry, at its `order`
    struct wire_out *report;
    bool keeps_files; // no file is removed or overwritten, since the change may have moved it there
    size_t conflicts;
};

struct progress *undoing_progress(const struct undoing *undoing, const struct change_entry *entry);
// Reports the path, and leaves its entry alone from now on.
void undoing_conflict(struct undoing *undoing, const struct change_entry *entry, const char *path,
                      const char *why);
// Whether the entry's path holds a moved file: the one that the change brought, or its own again.
bool undoing_holds_moved(const struct undoing *undoing, const struct change_entry *entry);
bool undoing_lacks_copy(const struct change_entry *entry);

struct signature signature_of(const struct place *place);
