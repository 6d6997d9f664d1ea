// The sandbox's processes, found through /proc.
#pragma once

#include <sys/types.h>

#include "common/wire/problem.h"
#include "runner/core/procfs.h"

// Moves a process's descendants to the front of a listing, and returns how many there are.
size_t proctree_descendants(struct process *all, size_t count, pid_t ancestor);

// Neither needs a fork, so they work when the pids are used up.
void proctree_signal(pid_t ancestor, int signal); // every descendant, but not itself
void proctree_kill_orphans(void);                 // all that a dead keeper has left to the runner

// The task that serves WIRE_PROCESSES.
int proctree_list(struct wire_view request, struct wire_out *reply, struct problem *problem);
