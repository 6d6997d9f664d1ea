// Output that was written for a terminal, as a reader with none wants it. Pure.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

// Adds the data without escape sequences, and with only the last frame of each line. A frame is
// what a line held before the cursor went back to its start. Returns whether one was dropped.
bool plain_add(struct buf *out, const char *data, size_t length);
