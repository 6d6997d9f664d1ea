// A job's keeper: the process between the runner and the job's shell. As a subreaper it stays the
// ancestor of all that the job starts, whatever forks or calls setsid, and it ends with the last.
// One whose shell leaves nothing behind waits a moment for another job, to save that job a fork.
#pragma once

#include <sys/types.h>

#include "common/wire/problem.h"
#include "runner/journal/seal.h"

// Small enough to cross a pipe that all keepers share in one piece.
struct keeper_news {
    pid_t keeper;
    enum { KEEPER_STARTED, KEEPER_FAILED, KEEPER_EXITED, KEEPER_SEALED, KEEPER_RECORDING } what;
    pid_t shell;
    int status;        // as from wait
    bool has_children; // if not, after KEEPER_EXITED the keeper is done with this job
    struct problem problem;
    struct sealed sealed; // with KEEPER_SEALED; with KEEPER_RECORDING, only its news and refusal
};

// Has a keeper run the request's job on the three descriptors, and write its news to `news`.
// Returns its process ID, or -1 with errno set.
pid_t keeper_start(const struct wire_frame *request, const int stdio[3], int news);

// Call one of these when a keeper is done with its job: the first if it lives on.
void keeper_release(pid_t pid);
void keeper_note_reaped(pid_t pid);

void keepers_turn(void);
