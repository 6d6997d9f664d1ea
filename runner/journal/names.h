// Finds the other names of a file that has several. A write by one name changes them all.
#pragma once

#include "common/files/place.h"
#include "common/manifest.h"

// All zeroes is one that has searched nothing.
struct names {
    struct manifest found; // an entry for each name, with only `was` set
    struct manifest roots; // those that have been searched
};

// Calls `visit` for each name of the file below `root`, and returns how many there are. The first
// call for a root searches it, though only so far.
size_t names_visit(struct names *names, const char *root, const struct stat *file,
                   void (*visit)(const struct place *name, void *context), void *context);

void names_free(struct names *names);
