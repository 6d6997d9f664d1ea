// The Engine's way of mixing stdout and stderr in one stream, behind 8-byte headers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

// All zeroes is the start of a stream.
struct docker_frames {
    uint32_t left; // of the current frame
    bool is_stdout;
};

// Moves what has arrived from `input` to the two outputs, which may be the same buffer.
void docker_frames_split(struct docker_frames *frames, struct buf *input, struct buf *out,
                         struct buf *errors);
// The same for a log, into one output. `frames` is NULL for a terminal's, which has none.
void docker_logs_split(struct docker_frames *frames, struct buf *input, struct buf *out);
