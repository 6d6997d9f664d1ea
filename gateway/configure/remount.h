// The mounts in the body of a create request that was copied from an existing container. Pure.
#pragma once

#include "base/json.h"

// Names the volumes that the container has and its settings do not name, which would otherwise
// come back empty. `present` is as in struct recreation.
void remount_keep(json_object *body, json_object *app, json_object *present);
void remount_edit(json_object *body, json_object *edit);
