// Reads JSON objects that arrive in pieces, one after another or as the items of one array.
// Only one object is in memory at a time. All zeroes is a fresh stream.
#pragma once

#include "base/json.h"

struct json_stream {
    struct buf text;    // of the object so far
    size_t whole_bytes; // of those, as far as its members are complete
    size_t depth;
    bool in_array, in_string, is_escaped, is_cut;
};

// An object of over 4 MiB loses its later members, and gets this one.
#define JSON_STREAM_CUT "sidebox.cut"

// Takes bytes from the front of `input` until an object is complete.
// Returns 1 and a reference in *value, 0 when it needs more, or -1.
int json_stream_next(struct json_stream *stream, struct buf *input, json_object **value,
                     struct error *err);

// Whether the input so far stops at a place where it could end.
bool json_stream_is_whole(const struct json_stream *stream);

void json_stream_free(struct json_stream *stream);
