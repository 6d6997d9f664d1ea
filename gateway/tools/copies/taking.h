// Takes a snapshot of a call's sources. Its ID is the memory's `snapshot_id`.
#pragma once

#include "gateway/tools/copies/copier.h"

// A stage before the first stored step: chooses the ID, which is the procedure's lock on it. Past
// --snapshot-size, only what a restore is about to replace is still taken.
void taking_begin(struct call *call);
extern const struct sequence taking_starting; // makes its volume, and does all that needs no pause
void taking_sync(
    struct call *call); // a stage: before apps stop, it leaves less for them to wait for
extern const struct sequence taking_finishing;
bool taking_is_unfinished(struct call *call);
void taking_abandon(struct call *call); // a stage: removes it, unless it is finished

// Sets what every copy has (gateway/copies/copies.h), from the call and its `subjects`.
json_object *taking_describe(struct call *call, const char *id, const char *kind, double lifetime);
// Whether a key may see one, and so restore or remove it.
bool taking_may_see(json_object *copy, const struct key *key);
