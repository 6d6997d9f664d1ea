// The files that the app's processes have open, as far as they can explain its trouble.
#pragma once

#include <sys/types.h>

#include "common/wire/frame.h"

// Writes an OPEN_FILE for each log that a process writes, and for each deleted file that it keeps.
// A task tells of each file once. Returns the number of the process's descriptors.
int64_t open_files_survey(pid_t pid, struct wire_out *reply);
