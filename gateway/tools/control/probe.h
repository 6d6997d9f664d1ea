// One look, from the sandbox, at whether an app serves: by its check, or else by its ports.
#pragma once

#include "gateway/call/call.h"

// What is seen is lent. For a check it is { reachable, http_status, error, hint }. For the ports it
// is { closed[] }: those that the app publishes and does not listen on.
typedef void probe_done(void *owner, json_object *seen, const struct error *err);

// `check` may be NULL. The call outlives the operation, and may have its session changed.
void probe_start(struct call *call, struct op **slot, json_object *app, const char *check,
                 probe_done *done, void *owner);
