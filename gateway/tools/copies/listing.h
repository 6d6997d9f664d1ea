// The action "list" of sandbox_snapshot and sandbox_clone, and the fields of one copy.
#pragma once

#include "gateway/call/call.h"

#define COPY_SHAPE "time expires size_bytes:integer key reason "
#define SNAPSHOT_SHAPE COPY_SHAPE "snapshot_id before apps[] mounts[]{app path size_bytes:integer} "
#define CLONE_SHAPE COPY_SHAPE "clone_id project apps{...} "
#define COPYING_SHAPE "paused_ms:integer skipped[] left_out[]{app reason} "

void copies_describe(json_object *described, json_object *copy);
// Ends the call with those of this kind, here and at peers, as `snapshots` or `clones`.
void copies_list(struct call *call);

// Lends the one that the call's ID names, if its key may see that; or NULL.
json_object *copies_find_named(const struct call *call);
// For the action "remove".
void copies_remove_named(struct call *call);

bool copies_is_passive(json_object *arguments);
int copies_explain_absence(json_object *arguments, struct error *err);
// A tool's `check`. It tidies the ID, of which `name` is the argument.
int copies_check_arguments(json_object *arguments, const char *name, struct error *err);
