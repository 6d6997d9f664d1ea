// Whether this host lets commands be recorded at all.
#pragma once

#include "common/wire/protocol.h"

// Tries a filter, and a look into the process that it holds. Gives why that failed, or GAP_NONE. It
// forks and waits, so call it before there is any other child.
enum wire_gap trial_run(void);
