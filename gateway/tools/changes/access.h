// What a key may do with a stored change, as the app's mounts are now. Pure.
#pragma once

#include "gateway/api/keyfile.h"
#include "gateway/ledger/ledger.h"
#include "reconcile/plan/blueprint.h"

// Whether the key could have read its paths itself. `blueprint` is NULL if the app's labels are
// bad.
bool change_may_see(const struct change *change, const struct blueprint *blueprint,
                    enum scope scope);

// Lends why its files have gone with their container, if the app now has this one; or NULL.
const char *change_why_gone(const struct change *change, const char *app_id);

// Chooses the debugger if the change is not all on mounts that the sandbox can write. Fails if
// the files are not the same ones any more.
int change_choose_role(const struct change *change, const struct blueprint *blueprint,
                       const char *app_id, enum role *role, struct error *err);

// Only a debugger can see what the app has written since to a file that the change removed.
bool change_prefers_debugger(const struct change *change, const struct blueprint *blueprint,
                             enum scope scope);

// Keeps only the entries at or below these paths, and those that they cannot be undone without.
// `paths` is an array, or NULL for all.
int change_narrow(struct manifest *manifest, json_object *paths, struct error *err);

// The app's name for a path of this blueprint's container. The caller frees it.
char *change_name_as_app(const struct blueprint *blueprint, const char *path);

// Gives the manifest the paths by which this blueprint's container reaches the files.
int change_place_paths(struct manifest *manifest, const struct blueprint *blueprint,
                       struct error *err);
