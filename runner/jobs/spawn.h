// Starts a job's shell, with its user, limits and variables. It leaves the caller as it was.
#pragma once

#include <sys/types.h>

#include "common/wire/problem.h"
#include "runner/record/recorder.h"

// Runs the WIRE_START `request` on the three descriptors. Returns the shell's ID, or -1.
pid_t spawn_shell(struct wire_view request, const int stdio[3], const struct recorder *recorder,
                  struct problem *problem);
