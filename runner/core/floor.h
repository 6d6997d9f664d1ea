// The free space that jobs must leave on a file system. docs/inside.md has the rule.
#pragma once

#include <stdint.h>
#include <sys/param.h>
#include <sys/statvfs.h>

// Gives 0 for a file system so small that it is full before anyone could look.
static inline int64_t floor_of(const struct statvfs *space) {
    int64_t size = (int64_t)(space->f_blocks * space->f_frsize);
    return size < 32 << 20 ? 0 : MIN(size / 100 * 5, 1 << 30);
}

// How much one job may still write below the floor, since a full disk is often the incident.
static inline int64_t floor_allowance(int64_t floor) {
    return MIN(floor / 4, 16 << 20);
}
