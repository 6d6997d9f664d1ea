// Absolute paths as text. Nothing here looks at a file system.
#pragma once

#include <stdbool.h>

// An owned copy of `path`, taken from `directory` if it is relative, with no ".", ".." or "//".
char *path_clean(const char *directory, const char *path);

// Whether the clean `path` is `directory` or lies below it.
bool path_within(const char *path, const char *directory);
bool path_within_any(const char *path, const char *const *directories);

// Whether it is "~" or begins with "~/". False for NULL.
bool path_is_from_home(const char *path);

// Lends what follows `directory` in a path that is within it, with no leading slash.
const char *path_below(const char *path, const char *directory);

// Lends the last component.
const char *path_name(const char *path);
