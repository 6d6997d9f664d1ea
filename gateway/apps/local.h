// The opted-in containers of this host, kept current from events, so that a call needs no request.
#pragma once

#include "api/keyfile.h"
#include "docker/client.h"

struct directory {
    struct docker *docker;
    const char *node_setting;
    // An app or its sandbox has started, stopped or gone.
    void (*changed)(struct directory *directory, const char *app_id, bool is_gone);

    json_object *entries; // by ID; see names.h
    json_object *listed;  // what the listing under way has found
    json_object *touched; // IDs that events have spoken of since it began, which they know better
    struct list waiting, waiting_for_next;
    struct op *events, *listing, *timer;
    bool is_following, is_listed, wants_next;
    char *trouble;
};

// The first three fields are the caller's to set.
void directory_open(struct directory *directory);
void directory_close(struct directory *directory);

// Whether events are arriving, and so the entries can be trusted without a listing.
bool directory_is_current(const struct directory *directory);

// Calls back after a listing that began after this call.
void directory_refresh(struct directory *directory, struct op **slot, op_done *done, void *owner);

// Gives an array of the entries that a key sees.
json_object *directory_entries_for(const struct directory *directory, const struct key *key);

// Lends this host's name among its peers.
const char *directory_node(const struct directory *directory);
