// An *edit* says what some fields of an app's setup are to be. Pure. It has any of:
//
//   image, image_id
//   env          { NAME: value }; null leaves the variable to the image
//   memory, swap, cpus, pids, shm_size, open_files, most_files
//                numbers, where 0 is no limit. The last two are the soft and the hard limit
//   command      its words; none leaves it to the image
//   healthcheck  { Test, Interval and so on }, as the Engine has them; null as for env
//   mounts       [{ path, type, source, read_only, from }]. With `from` the mount that is there
//                moves, and with no `source` the path is left empty
//   networks     { NAME: whether the app is on it }
//
// An app's *own* settings are its setup (gateway/history/setup.h) without what came from its image.
// They have the form of an edit of every field. All of these give a reference.
#pragma once

#include "base/json.h"

#define EDIT_LIMITS "memory", "cpus", "pids", "shm_size", "open_files"
#define EDIT_HEALTH_TIMES "Interval", "Timeout", "StartPeriod", "StartInterval"

// Both images are inspected. The second also reads the limits that a setup leaves out.
json_object *edit_own_of_setup(json_object *setup, json_object *image);
json_object *edit_own_of_app(json_object *app, json_object *image);

// The edit that leads from one app's own settings to those of a revision. `left` gets the paths of
// mounts that differ, and that no edit can bring back.
json_object *edit_between(json_object *own, json_object *wanted, json_object *left);
// Adds what must change along with the limits that it has.
void edit_complete(json_object *edit, json_object *own);
// What the fields of an edit are in these own settings. For `mounts`, what is at those paths.
json_object *edit_values(json_object *edit, json_object *own);
json_object *edit_reverse(json_object *edit, json_object *own);

// These take a list of mounts, as a setup has it.
json_object *edit_apply_mounts(json_object *edit, json_object *mounts);
json_object *edit_mount_at(json_object *mounts, const char *path); // lent, or NULL
// Lends the item of the edit's `mounts` that takes away what is at this path, or NULL.
json_object *edit_move_from(json_object *edit, const char *path);

// { NAME: value } for a list of NAME=value. A name alone has null.
json_object *edit_read_variables(json_object *list);
// Whether a container with these two has its image's entrypoint, and so also the image's command
// unless it names one.
bool edit_inherits_entrypoint(json_object *entrypoint, json_object *command, json_object *image);
