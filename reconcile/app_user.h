// Finds the user that an app runs as, through the Engine alone.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/account.h"

// The user is lent.
typedef void app_user_done(void *owner, const struct app_user *user, const struct error *err);

// `app` is inspected, and outlives the operation.
void app_user_start(struct docker *docker, struct op **slot, json_object *app, app_user_done *done,
                    void *owner);
