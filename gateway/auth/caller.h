// Who is asking, as the routes have established it.
#pragma once

#include "gateway/gateway.h"

struct caller {
    struct gateway *gateway;
    struct key *key; // NULL until it has been checked
    char *secret;    // kept only where there are peers to forward it to
    const char *via; // "rest", "mcp" or "stream"
    char peer[64];
    bool is_forwarded;
};

// Makes `copy` hold its own references.
void caller_copy(struct caller *copy, const struct caller *caller);
void caller_free(struct caller *caller);

// Whether other hosts' apps count for this caller.
bool caller_sees_peers(const struct caller *caller);

// Records a request that was refused before it became a call. `tool` may be NULL.
void caller_audit_refusal(const struct caller *caller, const char *tool, const struct error *err);
