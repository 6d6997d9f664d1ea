// The part of sandbox_inspect_app's result that follows from the Engine's inspect. Pure.
#pragma once

#include "base/json.h"

void describe_app(json_object *result, json_object *app, bool has_tags);
// Only its `ports`.
void describe_ports(json_object *result, json_object *app);
