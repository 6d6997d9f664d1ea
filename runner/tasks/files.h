// Reads and writes files for a gateway, never through a shell. Both are tasks.
#pragma once

#include "runner/tasks/tasks.h"

task_work files_read;
task_work files_write;

// Refuses the kernel's own trees, given a path with no link in it.
int files_check_path(const char *path, struct problem *problem);
