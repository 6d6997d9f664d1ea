// What a debugger can see of the app's use of resources: its cgroup, processes and mounts.
// It reports and does not judge.
#pragma once

#include "runner/tasks/tasks.h"

// Serves WIRE_SURVEY. Use of the CPU is sampled for WAIT_MS.
task_work survey_run;
