// The files of the app's cgroup, of either version.
#pragma once

#include "common/wire/frame.h"

// Writes DURATION_MS, and a CGROUP for each file that there is. It reads those of the CPU twice,
// `milliseconds` apart, or for longer if the app has ever been throttled.
void cgroup_sample(int64_t milliseconds, struct wire_out *reply);
