// Checks, before an undo touches anything, that nobody has built on what it would take away.
#pragma once

#include "changes/manifest.h"
#include "wire/problem.h"

// Fails with PROBLEM_CONFLICT, and names the path. One that is already as it was before passes, so
// an undo that was interrupted can be finished.
int conflict_check(const struct manifest *change, struct problem *problem);

// Where an undo puts a file together. The name is fixed, so that one that is left over is found.
#define RESTORE_DRAFT ".sidebox-undo"
