// Keeps jobs from filling a disk, which most Engines cannot cap. docs/inside.md has the rule.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Call it in each turn of the loop. It does nothing while no job is alive.
void disks_turn(void);

// A machine's host has no jobs, and watches QEMU as one. Its floors are half as high, so that an
// honest guest has killed the job first.
void disks_guard_machine(pid_t qemu);
bool disks_are_filled_by_machine(void);
