// Measures text by the room that it takes in a JSON result, and finds how much of it fits. Pure.
// A control character takes six bytes there, and a byte that is not UTF-8 three.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fit {
    const char *data;
    size_t length;
    bool is_plain; // it is to be shown as plain_add gives it
};

size_t fit_weigh(struct fit text);
// The length of the longest start, and of the longest end, that takes at most `room`.
size_t fit_start(struct fit text, size_t room);
size_t fit_end(struct fit text, size_t room);
