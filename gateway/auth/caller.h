// Who is asking, as the routes have established it.
#pragma once

#include "gateway/api/keyfile.h"

struct caller {
    struct key *key;       // NULL until it has been checked
    const char *ended_key; // the name of one that is no longer good; lent until it is refused
    char *secret;          // kept only where there are peers to forward it to
    const char *via;       // "rest", "mcp" or "stream"
    char peer[64];
    bool is_proxied; // by another gateway
    bool sees_peers; // whether other hosts' apps count
    // From the header Prefer, for a call that is held.
    bool answers_early; // respond-async
    double wait;        // wait=SECONDS, or 0
    bool is_polling;    // it has sent HEADER_POLLING
};

// Makes `copy` hold its own references.
void caller_copy(struct caller *copy, const struct caller *caller);
void caller_free(struct caller *caller);

// For work that outlasts its gateway, and perhaps its key: the first sets members of `stored`, from
// which the second makes a caller that has no secret. Its `via` is lent from them.
void caller_store(const struct caller *caller, json_object *stored);
struct caller caller_restore(json_object *stored);
