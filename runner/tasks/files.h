// Reads and writes files for a gateway, never through a shell. Both are tasks.
#pragma once

#include "runner/tasks/tasks.h"

task_work files_read;
task_work files_write;
