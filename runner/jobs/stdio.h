// A job's stdin, stdout and stderr, as the runner holds them: three pipes, or one terminal.
#pragma once

#include "runner/jobs/output.h"
#include "runner/problem.h"

struct stream {
    int fd;
    struct output output;
    uint64_t taken; // what the lossless reader has been sent
    size_t owed;    // at most this much was still in the pipe when the shell exited
    bool lossless;
};

struct streams {
    int in;
    struct backlog input;
    bool closing_input, is_terminal, is_within_line;
    struct stream out[2]; // stdout and stderr
};

// Opens the runner's ends, and gives the job's in `theirs`, which the caller closes.
// On failure too, `streams` must be freed.
int streams_open(struct streams *streams, struct wire_view request, int theirs[3],
                 struct problem *problem);

// Carries out a request's STDIN, CLOSE_STDIN, ROWS and COLUMNS.
int streams_act(struct streams *streams, struct wire_view request, struct problem *problem);

void streams_turn(struct streams *streams);

// Lets the job write over what the lossless reader has been sent.
void stream_note_taken(struct stream *stream, uint64_t up_to);

// What the shell wrote before it exited is collected before streams_is_drained is true.
void streams_note_exit(struct streams *streams);
bool streams_is_drained(const struct streams *streams);

// The lossless reader is gone: output may be dropped again, stdin ends, and a terminal hangs up.
void streams_detach(struct streams *streams);

void streams_close_input(struct streams *streams);
void streams_free(struct streams *streams);
