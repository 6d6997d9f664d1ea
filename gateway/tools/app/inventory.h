// What a project has on this host, as far as a key may know of it. Pure.
#pragma once

#include "base/json.h"

// What the Engine and history have told.
struct inventory {
    const char *project;
    json_object *apps;      // the listed containers of the project that the key reaches
    json_object *others;    // as keys: the names of the volumes that any other container uses
    json_object *volumes;   // all of the host's, as the Engine lists them
    json_object *sizes;     // in bytes, by a volume's name
    json_object *images;    // all of the host's, as the Engine lists them, by ID
    json_object *revisions; // of its apps (gateway/history/rows.h), each with its `app`
};

// Sets `apps`, `volumes`, `networks` and `images`.
void inventory_describe(json_object *result, const struct inventory *inventory);
