// Finds the lines of a text that hold a piece of text, with ASCII letters in any case.
#pragma once

#include "wire/frame.h"

struct search {
    struct wire_view wanted;
    size_t room;           // for lines that are found; it shrinks as they are
    struct wire_out found; // the caller frees it
    bool is_full;
};

// Returns how much of `text` it has dealt with. Unless `is_last`, it leaves what follows the
// last line end. A line that is longer than all the room is cut.
size_t search_lines(struct search *search, struct wire_view text, bool is_last);
bool search_matches(struct wire_view wanted, const char *name);
