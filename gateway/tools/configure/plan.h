// What the stages of a configure share.
//
// A *member* is a container that the call may replace. It is *named* by the call, a *replica* of
// one that is, or a *follower*, which lives in the namespaces of another member. Replicas take
// turns, and those that are replaced together are a *wave*.
//
// The call's memory has what a later gateway needs:
//
//   members[]    id, name, entry, kind, model (the index of the member that a replica is like),
//                wave, check, is_replaced, edit, reverse, differences[], request, pin (a name to
//                give its image), policy (of restarts), was_running, condition, earlier (a probe),
//                skipped[], carried[], may_lose_files, new_id, new_entry, outcome
//   new_volumes  [{ name, labels }]
//   files        { PATH: { root, before, after, is_bound } }, to be written
//   reason       why they will not be
//   wave, change_id, undoes, patch, failure, keeps_stopped
//
// Its scratch has what only the plan needs:
//
//   asked        as gateway/configure/asked.h gives it
//   undone       the `reversal` of the change that the call undoes (record.h)
//   listed[], known[]   see census.h. A member's item of the second also has own, setups[] and
//   new_image
#pragma once

#include "gateway/tools/copies/census.h"

enum { PLAN_MAX_MEMBERS = 32 };

json_object *plan_members(const struct call *call);

json_object *plan_facts(const struct call *call, json_object *member); // its item of `known`

// Whether the call ends with its plan.
bool plan_is_all(const struct call *call);
bool plan_is_undo(struct call *call);
bool plan_replaces_any(const struct call *call);

// For a stage's `applies`, where its item is a member.
bool member_is_named(struct call *call);
bool member_is_replaced(struct call *call);
bool member_is_in_wave(struct call *call);

// Lends the member in whose namespace this HostConfig's field puts a container, or NULL.
json_object *plan_find_joined(const struct call *call, json_object *host, const char *field);

// Lends the field of this name, which is an outcome, of the member that did worst.
json_object *plan_find_worst(const struct call *call, const char *name);
void plan_note_failure(struct call *call, const struct error *err); // masked, in the memory
// Waiting for an app and reading its logs leave their fields in the call's result.
void plan_move_to_outcome(struct call *call, json_object *outcome);
