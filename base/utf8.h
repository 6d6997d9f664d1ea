// UTF-8 as libunistring checks it: no overlong form, no surrogate, nothing past U+10FFFF.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

bool utf8_is_valid(const char *data, size_t length);

// Adds the data with U+FFFD in place of each byte that is not part of a valid character.
void utf8_add_repaired(struct buf *out, const char *data, size_t length);

// For cutting between characters: the count of bytes (0 to 3) at the end that begin a character
// and do not finish it, and at the start that finish one.
size_t utf8_unfinished_end(const char *data, size_t length);
size_t utf8_orphaned_start(const char *data, size_t length);
