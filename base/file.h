// Small local files, read whole.
#pragma once

#include "base/buf.h"
#include "base/error.h"

// Adds the file's bytes to `out`. Fails with ERR_NOT_FOUND if there is no such file.
int file_read(const char *path, size_t limit, struct buf *out, struct error *err);
