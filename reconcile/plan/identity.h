// Tells our own containers by their name and label, and apps by their labels. Pure.
#pragma once

#include "docker/inspect.h"
#include "reconcile/plan/role.h"

#define LABEL_APP "sidebox.app"
#define LABEL_SPEC "sidebox.spec"

struct sandbox_name {
    char text[sizeof "sidebox-" + SHORT_ID_LENGTH + ROLE_LONGEST_SUFFIX];
};
struct sandbox_name sandbox_name(const char *app_id, enum role role);

// Lends the ID of the app that this container serves, if both its name and its label say that it
// is ours, and NULL otherwise. `role` may be NULL.
const char *sandbox_app_id(const char *name, json_object *labels, enum role *role);

// Whether a container with this name and these labels wants a sandbox.
bool container_is_app(const char *name, json_object *labels);
