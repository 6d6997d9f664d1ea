// Asks the Engine what else a blueprint needs: whose network the app is on, and what its
// volumes really are. Makes no write.
#pragma once

#include "reconcile/plan/blueprint.h"
#include "reconcile/site.h"

// The blueprint is lent. `refused` says that the error is the app's own, and will not pass.
typedef void gather_done(void *owner, struct blueprint *blueprint, bool refused,
                         const struct error *err);

// `app` is inspected.
void gather_start(const struct site *site, struct op **slot, json_object *app, enum role role,
                  gather_done *done, void *owner);
// The same, but an app whose network rules a sandbox out is not refused: its blueprint `is_barred`.
void gather_for_reading(const struct site *site, struct op **slot, json_object *app, enum role role,
                        gather_done *done, void *owner);
