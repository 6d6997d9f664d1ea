// Binds whose source lies in a writable mount. Whoever can write there can put a link in the
// source's place, and Docker follows it when it next mounts that bind. Pure.
#pragma once

#include "common/wire/frame.h"
#include "reconcile/plan/mounts.h"

// Adds a listed container's binds to an array of those of the whole host. Each is { source, app },
// where `app` is the container's ID if a key could write to that source.
void binds_add_listed(json_object *host_binds, json_object *listed, const struct policy *policy,
                      const char *data_root);

// Gives an array of { path, source, outer, app } for each of an app's mounts whose source could be
// swapped. `outer` is the outermost writable source that holds it, and `app` the ID of its app.
json_object *binds_find_exposed(json_object *host_binds, const struct mounts *mounts,
                                const char *app_id);

// The outermost writable source that holds a path of the host, or else the path. The caller frees
// it.
char *binds_find_outer(json_object *host_binds, const char *path);

// Writes a PIN for each source that lies in one of an app's writable mounts. It has the path of the
// sandbox, or with `is_in_app` that of the app.
void binds_write_pins(json_object *host_binds, const struct mounts *mounts, bool is_in_app,
                      struct wire_out *fields);
