// The logs of all of a project's apps as one text, in the order of time, with repeats grouped.
#pragma once

#include "gateway/call/call.h"

// Ends a call of sandbox_read_logs that has a `project`. `most` is in bytes.
void project_logs_start(struct call *call, size_t most);
