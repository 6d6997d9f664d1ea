// Finds the one app that a caller means, on this host or a peer's, asking as little as it can.
#pragma once

#include "gateway/auth/caller.h"

// The entry (names.h) is lent. It has a `peer` if the app is on another host.
typedef void lookup_done(void *owner, json_object *entry, const struct error *err);

// `name` may be NULL. With `afresh`, nothing that is remembered is trusted.
void lookup_start(struct op **slot, const struct caller *caller, const char *name, bool afresh,
                  lookup_done *done, void *owner);
