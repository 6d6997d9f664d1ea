// Finds the lines of a text that hold a piece of text, with ASCII letters in any case.
#pragma once

#include "common/wire/frame.h"

// Calls `found` with each such line, until that returns false. Returns how much of `text` it has
// dealt with, which leaves out the line that was turned down.
size_t search_lines(struct wire_view text, struct wire_view wanted,
                    bool (*found)(void *owner, struct wire_view line), void *owner);
bool search_matches(struct wire_view wanted, struct wire_view text);
