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
    // The entry is lent.
    void (*done)(void *owner, const struct app_entry *entry, const struct error *err);
    void *owner;
    bool (*is_meant)(void *owner, const struct app_entry *entry); // optional: see struct match
    bool takes_any_replica;
};

void lookup_start(struct op **slot, const struct lookup_request *request);
