// Copies a call's sources (sources.h), with a chore in its `companion`. The memory's `targets` are
// the volumes that it mounts, below PATH_COPIES by their names, and a source's `copy` is its path
// there.
//
// A copy is as consistent as after a power cut. A first pass runs while the apps do, and a last one
// with their writers paused. The call's `timer` guards that pause (gateway/copies/guard.h).
#pragma once

#include "gateway/tools/copies/sources.h"

extern const struct argument argument_max_pause;

// Sets each source's `kind` and `size`, and refuses one that does not fit in the memory's `room`,
// if it has one, or on the disk. Sockets and the like are dropped. The scratch gets `free_memory`.
extern const struct sequence copier_measuring;
extern const struct sequence copier_passing_first;
extern const struct sequence copier_passing_last; // sets the result's `paused_ms`

int64_t copier_total(const struct call *call);
// Asks the chore about the source in hand, and opens it if need be.
void copier_ask(struct call *call, enum wire_type type, const char *copy, chore_done *done);
// A callback for that, which names the source in an error.
chore_done copier_on_done;

// Stages. The second is for each of the `writers`, after a restart of the gateway.
void copier_close(struct call *call);
void copier_unpause(struct call *call);
bool copier_may_have_paused(struct call *call);
