// How one app's sandbox stands, found without any write.
#pragma once

#include "reconcile/gather.h"
#include "reconcile/observe.h"

// `status` is an item of sandbox_status's `apps`, or NULL if the app is gone.
typedef void status_done(void *owner, json_object *status, const struct error *err);

// `failure` is why this process last failed to make the sandbox, or NULL.
void status_start(const struct site *site, struct op **slot, const char *app_id,
                  const char *failure, status_done *done, void *owner);
