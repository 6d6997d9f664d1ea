// A guest's first process. It makes what a container would have (a root, a PID namespace, a
// cgroup with the limits, and a user), and starts the runner in that.
#pragma once

// The guest ends when the runner does.
_Noreturn void init_run(void);
