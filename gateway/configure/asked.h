// Reads the fields of sandbox_configure_app as people and models write them. Pure.
#pragma once

#include "base/error.h"
#include "base/json.h"

enum { ASKED_MAX_VARIABLES = 64, ASKED_MAX_ITEMS = 16 };

// Gives an edit (edit.h), or NULL. Two of its fields have still to be looked up, and so have other
// names: `volumes` is [{ source, path, read_only }], and `joins` is the names of networks.
json_object *asked_read(json_object *arguments, struct error *err);

// Gives the number of the argument `revision`; 0 for "previous"; or -1.
int64_t asked_revision(json_object *arguments, struct error *err);

// Refuses limits that a host with this /info cannot give.
int asked_check_limits(json_object *edit, json_object *info, struct error *err);
