// Keeps jobs from filling a disk, which most Engines cannot cap. docs/limits.md has the rule.
#pragma once

// Call it in each turn of the loop. It does nothing while no job is alive.
void disks_turn(void);
