// A runner's problem, as the error that callers see.
#pragma once

#include "base/error.h"
#include "common/wire/problem.h"

// Returns -1.
int problem_as_error(const struct problem *problem, struct error *err);
