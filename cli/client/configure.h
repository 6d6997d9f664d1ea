// `sidebox configure` and `rollback`.
#pragma once

#include "base/json.h"

// Prints what a configure did, or an undo of one. The second says whether that is what was asked.
void configure_print(json_object *result);
bool configure_has_worked(json_object *result);
