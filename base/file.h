// Small local files, read whole.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "common/files/place.h"

// Adds the file's bytes to `out`. Fails with ERR_NOT_FOUND if there is no such file.
int file_read(const char *path, size_t limit, struct buf *out, struct error *err);

// Paths on the user's own machine.

// Takes a path from the working directory, and leaves its links and dots to the resolver.
// The caller frees it.
char *local_path_absolute(const char *path);

// Follows every link. Only the last name may be missing.
int local_path_resolve(struct place *place, const char *path, const char *verb,
                       struct problem *problem);
