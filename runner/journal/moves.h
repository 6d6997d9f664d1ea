// Works out, as a journal is sealed, where the files that it followed through renames have ended.
#pragma once

#include "common/manifest.h"

// The entries of a manifest that are moving, by inode. All zeroes is none.
struct moves {
    struct change_entry **entries;
    size_t count;
};

void moves_gather(struct moves *moves, const struct manifest *manifest);
// Lends the entry whose file this is, or NULL.
struct change_entry *moves_find(const struct moves *moves, const struct stat *file);
void moves_free(struct moves *moves);

// Call this once each entry has its `after` and `origin`. A folder that was moved with all in it
// becomes one move. Any other counts as removed and made, with its files moved one by one.
void moves_settle(struct manifest *sorted);
