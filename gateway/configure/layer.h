// Sorts out the files that a container has written to its own layer, which a new one lacks. Pure.
#pragma once

#include "base/json.h"

struct layer {
    json_object *changes; // { PATH: kind }, from docker_changes
    json_object *app;     // inspected
    json_object *skipped; // paths, from sandbox.undo-skip
    json_object *carried; // paths that compose put there, which the new container must have too
};

enum { LAYER_MODIFIED, LAYER_ADDED, LAYER_DELETED }; // the Engine's kinds
enum layer_part { LAYER_LEFT_BEHIND, LAYER_CARRIED };

// Gives [{ path, is_added }]: as few paths as hold all of that part, and no mount. One that is not
// added may be a folder of the image's, which has nothing to keep.
json_object *layer_choose(const struct layer *layer, enum layer_part part);
