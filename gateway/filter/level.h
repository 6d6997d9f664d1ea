// Reads how grave a line of a log is. Pure.
#pragma once

#include <stdbool.h>

enum level { LEVEL_UNMARKED, LEVEL_HARMLESS, LEVEL_ERROR, LEVEL_FATAL };

// The level that the line gives itself, in JSON, in logfmt or in a prefix.
enum level level_of(const char *line);

// Whether a line reports a failure. Its words count only if it has no level.
bool level_is_error(const char *line);
