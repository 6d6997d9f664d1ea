// The spool, as a gateway collects it.
#pragma once

#include "runner/tasks/tasks.h"

// Serves WIRE_CHANGES.
task_work changes_list;

// Whether anything waits there.
bool changes_are_waiting(void);
