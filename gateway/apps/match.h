// How callers name apps. Pure.
#pragma once

#include "gateway/api/entry.h"
#include "gateway/api/keyfile.h"

// Collects the best matches for a name among the entries that a key may see.
struct match {
    const char *name; // NULL if the caller left it out
    const struct key *key;
    // Optional: with no name, an app that this picks counts as named by its ID.
    bool (*is_meant)(void *owner, const struct app_entry *entry);
    void *owner;
    int rank;
    json_object *matches;  // their JSON by ID, since two gateways of one host list the same apps
    struct app_entry best; // the first of them
    size_t count;
};

void match_free(struct match *match);
#define auto_match __attribute__((cleanup(match_free))) struct match

void match_consider(struct match *match, const struct app_entry *entry);

// Whether the one match is of a kind that no other host can also have.
bool match_is_unique(const struct match *match);

// Whether there are matches, and all are replicas of one service, or were picked by `is_meant`.
bool match_is_one_service(const struct match *match);

// Lends the one match, or fails with ERR_APP_NOT_FOUND or ERR_AMBIGUOUS_APP.
const struct app_entry *match_choose(const struct match *match, bool show_nodes, struct error *err);

// The one answer for an app that does not exist, did not opt in, or is outside the key's reach.
int match_not_found(const char *name, struct error *err);
