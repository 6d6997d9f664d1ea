// Finds the one app that a caller means, on this host or a peer's, asking as little as it can.
#pragma once

#include "gateway/apps/local.h"
#include "gateway/apps/peers.h"
#include "gateway/auth/caller.h"

struct lookup_request {
    struct local_apps *local_apps;
    struct peers *peers;
    const struct caller *caller; // outlives the lookup
    const char *name;            // may be NULL
    bool afresh;                 // nothing that is remembered is trusted
    // The entry (match.h) is lent. It has a `peer` if the app is on another host.
    void (*done)(void *owner, json_object *entry, const struct error *err);
    void *owner;
    bool (*is_meant)(void *owner, json_object *entry); // optional: see struct match
};

void lookup_start(struct op **slot, const struct lookup_request *request);
