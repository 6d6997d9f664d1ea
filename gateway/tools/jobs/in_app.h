// What `docker exec` would give a command in an app. Pure.
#pragma once

#include "base/json.h"
#include "common/wire/frame.h"

// Writes those fields of WIRE_START for an inspected app. `user` and `cwd` may be NULL.
void in_app_write(json_object *app, const char *user, const char *cwd, struct wire_out *fields);
