// What the chores that copy mounts share: a walk over a folder, its progress, and its failure.
#pragma once

#include <sys/stat.h>

#include "common/files/place.h"

// The entry that a walk has got to.
struct walk {
    char path[PATH_MAX]; // below the mount
    size_t depth;
    int64_t bytes, files; // so far
    int64_t told_at_ms;
    struct problem *problem;
};

// Opens a request's PATH and ROOT. Gives -1 if that fails.
int tree_open_source(struct wire_view request, struct place *place, struct problem *problem);

// Calls `visit` for each name in the folder until one returns -1. The walk's path is the entry's
// meanwhile.
typedef int tree_visit(struct walk *walk, int folder, const char *name, void *context);
int tree_each(struct walk *walk, int folder, tree_visit *visit, void *context);

int tree_open_folder(int folder, const char *name); // follows no link
// Removes an entry with all that it holds. One that is not there is no failure.
int tree_remove(struct walk *walk, int folder, const char *name);

// Explains errno for the walk's path, and gives -1.
int tree_fail(struct walk *walk, const char *verb);
// Tells the gateway of the walk's bytes now and then. Fails if the gateway has gone.
int tree_tell(struct walk *walk);
int64_t tree_now_ms(void);

// How many bytes can be written there before the disk's floor (runner/core/floor.h) is reached.
int64_t tree_room(int fd);

// For WIRE_MEASURE. The reply has the KIND of the source, the SIZE of a copy, the FREE room of the
// Engine's disk, and as MAX_MEMORY what the host has available.
int tree_measure(struct wire_view request, struct wire_out *reply, struct problem *problem);
