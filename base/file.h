// Small local files, read and replaced whole.
#pragma once

#include "base/buf.h"
#include "base/error.h"

// Adds the file's bytes to `out`. Fails with ERR_NOT_FOUND if there is no such file.
int file_read(const char *path, size_t limit, struct buf *out, struct error *err);

// Replaces the file atomically and durably, with mode 0600 and the owner that it had.
// A failure leaves the old content.
int file_replace(const char *path, const struct buf *content, struct error *err);

// Retries short and interrupted writes. Returns -1 and sets errno on failure.
int file_write_all(int fd, const void *data, size_t length);

void file_close(const int *fd);
#define auto_fd __attribute__((cleanup(file_close))) int
