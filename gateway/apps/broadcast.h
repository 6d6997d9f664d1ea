// Sends one request to every peer, on a caller's behalf. For a caller that sees no peers, it ends
// at once as if there were none.
#pragma once

#include "gateway/apps/peer_apps.h"
#include "gateway/auth/caller.h"

// The request's `secret` is the caller's. Its `done` gets { answers, unreachable }, and no error.
void broadcast_gather(struct peers *peers, struct op **slot, const struct caller *caller,
                      struct peer_request request);

// For something that at most one peer has. `done` gets that one's answer or refusal; `absent` if
// none has it; or ERR_UNAVAILABLE if a peer that may have it cannot be asked.
void broadcast_find(struct peers *peers, struct op **slot, const struct caller *caller,
                    struct peer_request request, const struct error *absent);
