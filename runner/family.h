// The sandbox's processes, found through /proc.
#pragma once

#include "runner/tasks.h"

// Signals every descendant of `ancestor` (not itself), and every member of `session`, with their
// descendants. Either may be 0. It needs no fork, so it works when the pids are used up.
void family_signal(pid_t ancestor, pid_t session, int signal);

task_work family_list;
