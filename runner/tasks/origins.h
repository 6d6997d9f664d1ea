// The task that serves WIRE_ORIGINS: where on the host's disks a path really leads.
#pragma once

#include "runner/tasks/tasks.h"

task_work origins_find;
