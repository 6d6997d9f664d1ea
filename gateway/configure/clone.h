// The request that makes an app's clone: the same program and settings, and nothing that leads to
// the real apps or the host. Pure.
#pragma once

#include "base/json.h"

struct cloning {
    const char *id;
    json_object *app, *image; // inspected: the original, and the image that the clone has
    json_object *request;     // that would make the original anew (recreate.h)
    json_object *mounts;      // [{ path, volume, read_only }]; with no volume, an empty one
    json_object *files;       // the paths of mounts that are single files, which are put in instead
    const char *joined;       // the clone whose network it is to share, or NULL
};

// Gives { body, endpoints }, as recreate_request does, with the clone's own networks.
json_object *clone_request(const struct cloning *cloning);

// The name of the clone's counterpart of a network. The caller frees it.
char *clone_name_network(const char *id, const char *network);
json_object *clone_network_request(const char *id, const char *name); // gives its body
// Gives the paths that were put into an inspected clone as files. Any other container has none.
json_object *clone_list_files(json_object *container);
