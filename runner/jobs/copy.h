// The work of a WIRE_PACK or WIRE_UNPACK job. It is the runner's own, so it needs nothing of the
// image, and it runs in a child of the keeper, with the job's stdio as its own.
#pragma once

#include "common/wire/problem.h"
#include "runner/journal/journal.h"

// A killed copy first removes what it has stored aside, or puts the last of its files in place.
// That can take long, so it is looked at this often, and gets SIGKILL if it has made no progress.
enum { COPY_KILL_GRACE_MS = 60000 };

int copy_run(const struct wire_frame *frame, struct journal *journal, struct problem *problem);
