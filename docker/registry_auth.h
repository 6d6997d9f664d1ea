// Registry logins from the Docker client's config.json, as the Engine's headers want them.
// Credential helpers are programs, and are not run.
#pragma once

#include "base/json.h"

// The login for an image's registry in a parsed config.json, or NULL. Gives a reference. Pure.
json_object *registry_auth_find(json_object *config, const char *image);

// Reads the file afresh. The caller frees the header, which is NULL if there is no login.
char *registry_auth_header(const char *image, bool for_build);
