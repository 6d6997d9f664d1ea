// What a key may do with a stored change, as the app's mounts are now. Pure.
#pragma once

#include "api/keyfile.h"
#include "changes/manifest.h"
#include "reconcile/plan/blueprint.h"

// Whether the key could have read its paths itself. `blueprint` is NULL if the app's labels are
// bad.
bool reach_may_see(json_object *row, const struct blueprint *blueprint, enum scope scope);

// Chooses the debugger if the change is not all on mounts that the sandbox can write. Fails if
// the files are not the same ones any more.
int reach_choose_role(json_object *row, const struct blueprint *blueprint, const char *app_id,
                      enum role *role, struct error *err);

// Gives the manifest the paths by which this blueprint's container reaches the files.
int reach_place_paths(struct manifest *manifest, const struct blueprint *blueprint,
                      struct error *err);
