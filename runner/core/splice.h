// Moves a stream's bulk between a link's pipes and a job's, without copying it through the runner.
// Whatever cannot go at once takes the usual way, through a buffer.
#pragma once

#include "runner/core/loop.h"

// `input` holds `start`, the start of a request, whose rest is arriving in the pipe `from`. Its
// last value goes on to the pipe `to`, and the request is shortened by as much. Returns whether
// anything was taken from `from`.
bool splice_input(struct wire_out *input, const struct wire_start *start, int from, int to);

// Takes this many bytes that wait in the pipe `from`. They go to the pipe `to`, which may be -1, as
// long as the outbox has nothing before them; and else into the outbox.
void splice_output(struct backlog *outbox, int from, int to, size_t length);
