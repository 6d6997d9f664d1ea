// Looks up a name's addresses without blocking the loop.
// libc has no other way, so each lookup borrows a thread, which shares only a socket with ours.
#pragma once

#include "base/op.h"
#include "base/text.h"

// The addresses are numeric, and there are none if the lookup failed.
typedef void resolve_done(void *owner, const struct strings *addresses);

void resolve_start(struct op **slot, const char *name, resolve_done *done, void *owner);
