// Inspects an app, and the container that has its sandbox's name.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/decide.h"
#include "reconcile/site.h"

struct observation {
    json_object *app, *sandbox; // inspected; NULL if absent
    struct observed seen;
};

typedef void observe_done(void *owner, const struct observation *observation,
                          const struct error *err);

void observe_start(const struct site *site, struct op **slot, const char *app_id, enum role role,
                   observe_done *done, void *owner);

// Makes `kept` hold its own references to what `observation` has; NULL releases them.
void observation_keep(struct observation *kept, const struct observation *observation);
