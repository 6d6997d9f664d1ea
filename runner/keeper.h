// A job's keeper: the process between the runner and the job's shell. As a subreaper it stays the
// ancestor of all that the job starts, whatever forks or calls setsid, and it ends with the last.
#pragma once

#include <sys/types.h>

#include "runner/problem.h"

// Small enough to cross a pipe that all keepers share in one piece.
struct keeper_news {
    pid_t keeper;
    enum { KEEPER_STARTED, KEEPER_FAILED, KEEPER_EXITED } what;
    pid_t shell;
    int status; // as from wait
    bool has_children;
    struct problem problem;
};

// Forks a keeper that runs the WIRE_START `request` on the three descriptors, and writes its news
// to `news`. Returns as fork does, but only in the parent.
pid_t keeper_start(struct wire_view request, const int stdio[3], int news);
