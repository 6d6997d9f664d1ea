// Stores a bundle's entries aside, in a hidden folder. The frames are not trusted: they choose no
// path outside that folder, no owner, no device and no set-ID bit.
#pragma once

#include "common/files/bundle.h"
#include "common/files/place.h"

struct stage {
    struct place folder;
    int inodes; // a folder with a name for each file that has several
    mode_t umask;
    int depth; // of the entries that have not ended
    struct stage_entry {
        int fd; // -1 if it takes no content and no entries
        bool is_folder, has_mtime;
        int64_t mtime;
        char name[NAME_MAX + 1];
    } open[BUNDLE_MAX_DEPTH];
};
#define STAGE_NONE ((struct stage){ .folder = PLACE_NONE, .inodes = -1 })

// Makes the hidden folder in or beside `target`, so that a rename can reach there. If that cannot
// be written and the target exists, it goes among the temporary files.
int stage_open(struct stage *stage, const struct place *target, struct problem *problem);

// Takes an ENTRY, CONTENT, HOLE or END. The bundle is whole once `depth` is 0 again.
int stage_take(struct stage *stage, const struct wire_frame *frame, struct problem *problem);

// Gives the place of the bundle's first entry.
int stage_finish(struct stage *stage, struct place *top, struct problem *problem);

// Removes the hidden folder, and all that is still in it.
void stage_close(struct stage *stage);
