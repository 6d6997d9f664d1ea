// Calls and jobs, in the words of the commands that make them.
#pragma once

#include "base/json.h"
#include "base/units.h"

// Gives what stands for a call's `tool` and `action`, such as "restart". The caller frees it.
char *call_as_command(json_object *call);
// Its `duration_ms`, or "".
struct units_text call_duration(json_object *call);
