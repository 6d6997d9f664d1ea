// The mounts of a process, as /proc lists them.
#pragma once

#include <sys/types.h>

#include "common/wire/frame.h"

struct mount_line {
    long id, parent;
    char *origin; // the device's numbers, and then the path within it that is mounted
    char *point;
};

// All zeroes is none.
struct mountinfo {
    struct mount_line *lines;
    size_t count;
};

// Call it before changing the root. A process that is gone has none.
void mountinfo_read(struct mountinfo *mounts, pid_t pid);
const struct mount_line *mountinfo_find(const struct mountinfo *mounts, long id); // or NULL
void mountinfo_free(struct mountinfo *mounts);
