// One look at an app and at the container that has its sandbox's name.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/decide.h"

struct look {
    json_object *app, *sandbox; // inspected; NULL if absent
    struct sighting seen;
};

typedef void look_done(void *owner, const struct look *look, const struct error *err);

void look_start(struct docker *docker, struct op **slot, const char *app_id, enum role role,
                look_done *done, void *owner);

// Makes `kept` hold its own references to what `look` has; NULL releases them.
void look_keep(struct look *kept, const struct look *look);
