// The rules for a key that is being made, in a file or through a gateway. Pure.
#pragma once

#include "gateway/api/keyfile.h"

// For its name, scope, apps and approval.
int new_key_check(const struct key *key, struct error *err);
// Fails if it would reach an app that its maker does not, or outlast that.
int new_key_check_maker(const struct key *key, const struct key *maker, struct error *err);

// Gives an array of a warning for each of its patterns that matches none of these names of apps.
json_object *new_key_warnings(const struct key *key, const struct strings *names);
