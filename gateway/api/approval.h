// A held call's result, for both of its ends.
#pragma once

#include "base/json.h"

// Whether the call still waits for approval, or is approved and still running.
bool approval_is_to_come(json_object *result);
