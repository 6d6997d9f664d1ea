// Checks a host and port stage by stage: name, connection, TLS, and at most one GET. A task.
// A stage that fails is part of the reply. A name lookup that outlasts the task is not.
#pragma once

#include "runner/tasks/tasks.h"

task_work probe_run;
