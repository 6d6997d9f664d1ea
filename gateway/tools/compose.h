// Where an app was defined, from the labels that compose and Swarm give it. Pure.
#pragma once

#include "base/json.h"

// Sets `compose` to { project, service, files }, if the inspected app has such labels.
void compose_describe(json_object *result, json_object *app);
// "service web of /srv/shop/compose.yaml", or what else would recreate the app. The caller frees
// it.
char *compose_where(json_object *app);

#define COMPOSE_SHAPE "compose{project service files[]} "
