// Text files in UTF-16 or UTF-32, as Windows programs write them. The file tools work in UTF-8.
#pragma once

#include "common/files/place.h"

struct wide {
    const char *name; // as iconv knows it
    struct wire_view mark;
};

// Lend the encoding whose byte order mark begins the bytes, or the regular file; or NULL.
const struct wide *wide_of_bytes(struct wire_view bytes);
const struct wide *wide_of_file(const struct place *place);

// Both add to `out`: the text without its mark, and with it. They fail if it is not valid.
int wide_decode(const struct wide *wide, struct wire_view bytes, struct wire_out *out);
int wide_encode(const struct wide *wide, struct wire_view text, struct wire_out *out);
