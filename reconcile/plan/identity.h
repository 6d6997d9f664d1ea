// Tells our own containers by their name and label, and apps by their labels. Pure.
#pragma once

#include "docker/inspect.h"
#include "reconcile/plan/policy.h"
#include "reconcile/plan/role.h"

#define LABEL_APP "sidebox.app"
#define LABEL_CHORE "sidebox.chore"
#define LABEL_CLONE "sidebox.clone"       // its ID
#define LABEL_SNAPSHOT "sidebox.snapshot" // its ID
#define LABEL_PAUSES "sidebox.pauses"     // of a chore; see controller/thaw.h
#define CHORE_PREFIX "sidebox-chore-"     // of its name
#define LABEL_SPEC "sidebox.spec"
#define LABEL_INCLUDED "sidebox.included"
#define LABEL_UNNESTED "sidebox.unnested" // see mounts_withhold_holder

struct sandbox_name {
    char text[sizeof "sidebox-" + SHORT_ID_LENGTH + ROLE_LONGEST_SUFFIX];
};
struct sandbox_name sandbox_name(const char *app_id, enum role role);

// Lends the ID of the app that this container serves, if both its name and its label say that it
// is ours, and NULL otherwise. `role` may be NULL.
const char *sandbox_app_id(const char *name, json_object *labels, enum role *role);

// Whether a container with this name and these labels wants a sandbox, by a label or by --include.
bool container_is_app(const struct policy *policy, const char *name, json_object *labels);
bool container_is_chore(json_object *container); // see gateway/chores/chore.h

// Sets the labels that keep compose, proxies, updaters and sidebox itself away from a container.
void labels_set_unmanaged(json_object *labels);

// Whether a sandbox's labels say that its app came in by --include. A writer whose own list lacks
// that app then keeps the sandbox all the same, or two writers would undo each other's work.
bool sandbox_is_of_included(json_object *labels);
