// The logs of all of a project's apps as one text, in the order of time, with repeats grouped.
#pragma once

#include "gateway/tools/fan_out.h"

#define LOGS_PREVIOUS_NOTE "`previous` gives the last lines of an earlier one."
#define LOGS_CUT_NOTE \
    "Not all fitted; raise max_bytes, or narrow the search with pattern, since or until."

// Ends a call of sandbox_read_logs that has a `project`. `most` is in bytes.
void project_logs_start(struct call *call, size_t most);
// Adds a note if nothing has matched a `contains` that looks like a pattern.
void project_logs_hint(struct call *call);
