// Changes a file through the runner, at the place where the app will see it.
#pragma once

#include "gateway/call/call.h"
#include "gateway/tools/recording.h"

extern const struct argument argument_changed_path, argument_changed_from;

#define FILE_CHANGE_RESULT                                                                       \
    "`path` (where it was written, with links followed), `size`, `visible_to_app` (it can read " \
    "the change, but may not have), and [`change`](changes.md)."

#define FILE_CHANGE_SHAPE RECORDING_SHAPE "path size:integer visible_to_app:boolean"

// For a tool that needs the sandbox. Takes `fields`, which are those of WIRE_WRITE but for the
// path, and ends the call.
void file_change_start(struct call *call, struct wire_out *fields);
