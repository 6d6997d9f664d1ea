// Finds the numbers of the user that an app runs as.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/account.h"

// With `is_guess`, a file could not be read, so the group may be wrong.
typedef void app_user_done(void *owner, struct account account, bool is_guess,
                           const struct error *err);

// `user` is the app's `User`. Its passwd and group files are read if that holds a name.
void app_user_start(struct docker *docker, struct op **slot, const char *app_id, const char *user,
                    app_user_done *done, void *owner);
