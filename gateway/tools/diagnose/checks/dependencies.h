// The hosts that an app depends on, as its variables and its errors name them. Pure.
#pragma once

#include "gateway/filter/mask.h"

enum { DEPENDENCIES_MAX = 8 };

// Gives an array of { variable, scheme, host, port, is_local }; a port of 0 is not known. Only what
// the masker leaves readable is used, so no finding can repeat a secret.
//
// dependency_probe.h adds what it learns: `unresolved`, `no_such_name`, `address`, `neighbour` and
// `error`.
json_object *dependencies_find(json_object *app, const struct masker *masker);
// Gives a copy, with those that errors name and no variable does. Each that they name has
// `logged_at`, a time. A connection can be checked again, so for that an error need only be open
// (observations.h).
json_object *dependencies_add_logged(json_object *found, json_object *errors,
                                     json_object *open_errors);

// Whether one of those found is this container.
bool dependencies_name(json_object *found, json_object *container);
// Whether an app's compose file has it depend on a service.
bool dependencies_declare(json_object *app, const char *service);
