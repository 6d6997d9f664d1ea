// The hosts that an app's variables name. Pure.
#pragma once

#include "gateway/filter/mask.h"

enum { DEPENDENCIES_MAX = 8 };

// Gives an array of { variable, host, port, is_local }; a port of 0 is not known. Only what the
// masker leaves readable is used, so no finding can repeat a secret.
//
// reach.h adds what it learns: `unresolved`, `no_such_name`, `address`, `neighbour` and `error`.
json_object *dependencies_find(json_object *app, const struct masker *masker);
