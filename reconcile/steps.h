// The four writes that sidebox makes to containers. Each but the first names its container by the
// ID that was inspected, so it can never land on another that has taken the name since.
#pragma once

#include "reconcile/payload.h"
#include "reconcile/plan/blueprint.h"
#include "reconcile/site.h"

// Fails with ERR_NOT_FOUND, and only then, when the image is missing.
void step_create(const struct site *site, struct op **slot, struct blueprint *blueprint,
                 json_object *app, op_done *done, void *owner);

// Puts the runner in first.
void step_start(const struct site *site, struct op **slot, json_object *sandbox,
                const struct payload *payload, op_done *done, void *owner);

void step_kill(const struct site *site, struct op **slot, json_object *sandbox, op_done *done,
               void *owner);
void step_remove(const struct site *site, struct op **slot, json_object *sandbox, op_done *done,
                 void *owner);
