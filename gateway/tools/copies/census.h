// What a procedure knows of the host's containers as it plans. Its scratch gets:
//
//   listed[]   every container but sandboxes and chores; `present` has all IDs and names
//   known[]    those that matter. Each has its id, and `app` and `image` as inspected. One that the
//   key
//              reaches has its `entry`. Once it is gathered it has `is_open` or `why_closed`;
//              `check`, `undo` and `undo_skip` from its labels; and `mounts`, each with { path,
//              type, source (on the host), volume, subpath, host_path, is_writable, is_withheld,
//              why_withheld }
#pragma once

#include "gateway/procedures/stages.h"

// How much is to be known of a container. The last also refuses a bind that has been swapped.
enum census_depth { CENSUS_INSPECTED, CENSUS_GATHERED, CENSUS_CHECKED };

void census_list(struct call *call); // a stage, which begins anew
void census_add(struct call *call, const char *id, enum census_depth depth);
extern const struct sequence census_taking; // learns what has been asked for since

// Both lend it, or give NULL.
json_object *census_known(const struct call *call, const char *id);
json_object *census_find_entry(const struct call *call,
                               const char *id); // of an app in the key's reach

// Fails with "NAME cannot be VERB" unless the key may enter it.
int census_check_open(json_object *known, const char *verb, struct error *err);
