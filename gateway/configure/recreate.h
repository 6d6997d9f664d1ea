// The request that makes a container like an existing one, but for an edit. Pure.
#pragma once

#include "base/json.h"

struct recreation {
    // Inspected. The app's labels lack those of ours that only its image set, and may not.
    json_object *app, *old_image, *new_image;
    json_object *edit;
    const char *image; // the name to create it from
    // Optional: its service, as `compose config` gives it. It tells which of the values that equal
    // the old image's were also the owner's. No value is ever taken from it.
    json_object *service;
    json_object *present; // the ID and the name of every container, as its members
};

// Gives { body, endpoints }: the body of the create request, and by name each network that is to be
// connected after it.
json_object *recreate_request(const struct recreation *recreation);

// The setup (gateway/history/setup.h) that the request will give.
json_object *recreate_foresee(const struct recreation *recreation, json_object *request);

// The fields of a HostConfig that can name a container whose namespace is shared.
#define RECREATE_JOINS "NetworkMode", "PidMode", "IpcMode"
// Whether such a field of a HostConfig names the container with this ID and name.
bool recreate_joins(json_object *host, const char *field, const char *id, const char *name);

// Whether compose made it, as far as labels show that its image did not supply.
bool recreate_is_of_compose(json_object *app, json_object *image);
// Lends one of compose's labels, unless the image has the same.
const char *recreate_own_label(json_object *app, json_object *image, const char *name);
