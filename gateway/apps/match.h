// How callers name apps. Pure functions over entries, which are JSON so that peers can send them:
//
//     {"id","app","node","project","service","slot","is_task","finished"}
#pragma once

#include "gateway/api/keyfile.h"

// The entry of an opted-in container; gives a reference.
json_object *match_entry(const char *id, const char *name, json_object *labels, bool has_exited,
                         const char *node);

bool match_is_of_project(json_object *entry, const char *project);

// Collects the best matches for a name among the entries that a key may see.
struct match {
    const char *name; // NULL if the caller left it out
    const struct key *key;
    // Optional: with no name, an app that this picks counts as named by its ID.
    bool (*is_meant)(void *owner, json_object *entry);
    void *owner;
    int rank;
    json_object *matches; // an array
    json_object *ids;     // theirs, since two gateways of one host list the same apps
};

void match_free(struct match *match);
#define auto_match __attribute__((cleanup(match_free))) struct match

void match_consider(struct match *match, json_object *entry);

// Whether the one match is of a kind that no other host can also have.
bool match_is_unique(const struct match *match);

// Lends the one match, or fails with ERR_APP_NOT_FOUND or ERR_AMBIGUOUS_APP.
json_object *match_choose(const struct match *match, bool show_nodes, struct error *err);

// The one answer for an app that does not exist, did not opt in, or is outside the key's reach.
int match_not_found(const char *name, struct error *err);
