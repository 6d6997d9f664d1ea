// Paths on the user's own machine.
#pragma once

#include "common/files/place.h"

// Takes a path from the working directory, and leaves its links and dots to the resolver.
// The caller frees it.
char *local_path_absolute(const char *path);

// Follows every link. Only the last name may be missing.
int local_path_resolve(struct place *place, const char *path, const char *verb,
                       struct problem *problem);
