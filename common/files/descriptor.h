// File descriptors, where -1 is none.
#pragma once

#include <stddef.h>

// Closes *fd unless it is negative, and makes it so. Leaves errno as it was.
void descriptor_close(int *fd);
#define auto_fd __attribute__((cleanup(descriptor_close))) int

// Writes all of the data, however long the reader takes.
// Returns -1 and sets errno on failure.
int descriptor_write(int fd, const char *data, size_t length);

// Reads the start of a small file into `text`, with a NUL. Returns its length, or 0 on failure.
size_t descriptor_read_text(const char *path, char *text, size_t size);
