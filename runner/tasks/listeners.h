// The sockets that listen in the network namespace, the app's and the sandbox's alike. A task.
#pragma once

#include "runner/tasks/tasks.h"

task_work listeners_list;
