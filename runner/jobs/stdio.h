// A job's stdin, stdout and stderr, as the runner holds them: three pipes, or one terminal.
#pragma once

#include "runner/core/reply.h"
#include "runner/jobs/output.h"

struct outflow {
    int fd;
    struct output output;
    uint64_t taken; // what the lossless reader has been sent
    size_t owed;    // at most this much was still in the pipe when the shell exited
    size_t held;    // this much waits in the pipe, to be spliced to the lossless reader
    bool lossless;
};

struct stdio {
    int in;
    struct backlog input;
    bool closing_input, is_terminal, is_within_line, is_wide;
    struct outflow out[2]; // stdout and stderr
};

// Opens the runner's ends, and gives the job's in `theirs`, which the caller closes.
// On failure too, `streams` must be freed.
int stdio_open(struct stdio *stdio, struct wire_view request, int theirs[3],
               struct problem *problem);

// Carries out a request's STDIN, CLOSE_STDIN, ROWS and COLUMNS.
int stdio_act(struct stdio *stdio, struct wire_view request, struct problem *problem);

void stdio_turn(struct stdio *stdio);

// Lets the job write over what the lossless reader has been sent.
void stdio_note_taken(struct outflow *outflow, uint64_t up_to);

// Ends the outbox with this much of what is `held`.
void stdio_splice(struct outflow *outflow, struct backlog *outbox, size_t length);
// What the shell wrote before it exited is collected before stdio_is_drained is true.
void stdio_note_exit(struct stdio *stdio);
bool stdio_is_drained(const struct stdio *stdio);

// Whether stdin is open, and its writer has not said that all has come.
bool stdio_awaits_input(const struct stdio *stdio);

// The pipe of stdin, if it is open and nothing is queued for it; or else -1.
int stdio_idle_input(const struct stdio *stdio);
// The lossless reader is gone: output may be dropped again, and a terminal hangs up.
void stdio_detach(struct stdio *stdio);

void stdio_close_input(struct stdio *stdio);
void stdio_free(struct stdio *stdio);
