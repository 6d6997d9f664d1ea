// What the Engine says of a call's app and of its neighbours.
#pragma once

#include "base/json.h"
#include "gateway/call/call.h"

// Uses call->step. If the inspect fails, or the key no longer reaches the app, the call fails
// instead of `done` being called.
void inspect_start(struct call *call, void (*done)(struct call *call, json_object *app));

// Fails unless the inspected container is still the call's app, under a name that its key reaches.
int inspect_check(const struct call *call, json_object *app, struct error *err);

// Lists the apps of this host that a call's key reaches, with their states and addresses. A clone
// has only its own for neighbours, and is nobody else's.
// `apps` is an array of listed containers (docker/inspect.h), and is lent.
// The keys of `in_use` are the addresses of all containers, whether or not the key reaches them,
// and for those that compose made also PROJECT and PROJECT/SERVICE. None of that is for showing.
typedef void neighbours_done(struct call *call, json_object *apps, json_object *in_use);

// Uses call->step. If the listing fails, the call does.
void neighbours_start(struct call *call, neighbours_done *done);

// These two say where an app was defined, from the labels that compose and Swarm give it.
// Sets `compose` to { project, service, files }, if the inspected app has such labels.
void compose_describe(json_object *result, json_object *app);
// Where a lasting change is made: "with sandbox_configure_app" for a key that may use that, else
// "by its owner, in service web of /srv/shop/compose.yaml" or the like. The caller frees it.
char *compose_advise(json_object *app, bool may_configure);

#define COMPOSE_SHAPE "compose{project service files[]} "
