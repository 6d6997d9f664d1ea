// Keeps an audit log that is a file from growing for ever.
#pragma once

#include <stdbool.h>

enum { AUDIT_ROTATED_AT = 100 << 20 };

// Renames a regular file that has reached that size to PATH.TIME, and returns whether it has.
bool audit_rotate_if_due(const char *path);

// Removes the rotated files whose last line is older than this many seconds.
void audit_remove_rotated(const char *path, double keep);
