// Asks peers on a caller's behalf, and remembers which apps each key saw on them.
#pragma once

#include "gateway/apps/peers.h"
#include "gateway/auth/caller.h"

// Asks every reachable peer for the key's apps. It takes at most 1.5 s, and gives no error.
void peers_refresh(struct peers *peers, struct op **slot, const struct key *key, const char *secret,
                   op_done *done, void *owner);
bool peers_are_fresh(const struct peers *peers, const struct key *key);

// Offers the remembered entries, each with its `peer`; those of unreachable peers too.
void peers_consider(const struct peers *peers, struct match *match);

// Sends a request on a caller's behalf. It is never sent twice. `arguments` is NULL for a GET.
struct peer_request {
    const char *secret, *path;
    json_object *arguments;
    double timeout;
    void (*done)(void *owner, json_object *result, const struct error *err);
    void *owner;
    const char *method;          // instead of GET or POST
    const struct caller *caller; // optional: what it prefers is passed on
    double wait;                 // optional: how long the caller can wait for an answer
};

void peer_ask(const struct peer *peer, struct op **slot, const struct peer_request *request);

// Sends one request to several peers at once. The request's own `done` is not used.
struct peer_round {
    struct peer_request request;
    const struct key *having_apps_of; // only those, instead of all that can be reached
    // Takes each answer. It may cancel the operation.
    void (*each)(void *owner, const char *name, const char *address, json_object *result,
                 const struct error *err);
    op_done *done; // never has an error
};
void peers_ask(struct peers *peers, struct op **slot, const struct peer_round *round);
