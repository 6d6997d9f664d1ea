// Looks up a name's addresses without blocking the loop.
//
// libc has no other way, so a lookup borrows a thread, which shares only a socket with ours. All
// who want one name wait for the same lookup. Names are remembered for good, so they must come from
// the operator's settings, and never from a caller.
#pragma once

#include "base/op.h"
#include "base/text.h"

// The addresses are numeric, and there are none if the lookup failed.
typedef void dns_done(void *owner, const struct strings *addresses);
void dns_start(struct op **slot, const char *name, dns_done *done, void *owner);

// Lends the last addresses that were found, or NULL, and renews them in the background when they
// are due. So a name server that fails cuts nobody off from a host that still answers.
const struct strings *dns_recent(const char *name);

// Forgets every name. Nobody may be waiting.
void dns_shutdown(void);
