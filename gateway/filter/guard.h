// The guard rail: refuses a few commands that are never what anyone meant. It reads the shell's
// syntax far enough to tell a command from an argument. It stops accidents, and is no boundary.
#pragma once

#include "base/error.h"

// Fails with ERR_BLOCKED.
int guard_check(const char *command, struct error *err);
