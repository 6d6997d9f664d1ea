// Which containers are one app. Pure.
//
// A container's *traits* are what that is decided by: { name, project, service, replica,
// repository, mounts }. `replica` is the project, service and slot in one text.
#pragma once

#include "base/json.h"

// Takes an inspected container, and its inspected image or NULL. Gives a reference.
json_object *identity_traits(json_object *container, json_object *image);

// Whether a new container is the app whose last container had the `old` traits.
bool identity_continues(json_object *old, json_object *traits, const char *container_id);

// An image's name without its tag or digest. The caller frees it.
char *identity_repository(const char *image);
