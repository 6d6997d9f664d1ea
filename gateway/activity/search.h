// Reads the activity, as far as a key may see it: its own calls, or for an admin every key's on its
// apps.
#pragma once

#include "gateway/activity/activity.h"

// All but `viewer` and `limit` are optional.
struct activity_search {
    const struct key *viewer;
    int64_t limit;
    const char *id, *key, *app;
    const char *outcome;  // or "failed", "running" or "changed"
    int64_t before;       // only calls that were first stored before this position
    int64_t after;        // only calls with a later revision. They then come in that order
    int64_t since, until; // nanoseconds since 1970
};

#define ACTIVITY_SHAPE                                                                            \
    "id time node key peer via app tool outcome failed:boolean exit_code:integer "                \
    "duration_ms:number "                                                                         \
    "command path target reason in job_id input output error change later_change undone:boolean " \
    "unrecorded ready:boolean rolled_back:boolean reachable:boolean lost:boolean approval "       \
    "decided_by to_revision "                                                                     \
    "acts:boolean paths[] note terminal:boolean left_running:boolean position:integer "           \
    "revision:integer ..."

// Gives rows for activity_page.
void activity_search(struct activity *activity, struct op **slot,
                     const struct activity_search *search, store_done *done, void *owner);
// Gives a reference to { activity }, newest first. A search with `after` also gets the next
// `after`.
json_object *activity_page(json_object *rows, const char *node);

// Gives a row for each piece of a terminal's recording, with its `lines`.
void activity_read_cast(struct activity *activity, struct op **slot, const struct key *viewer,
                        const char *id, store_done *done, void *owner);

// Gives { app, key } for the keys that have begun to change something on an app since a time.
void activity_workers(struct activity *activity, struct op **slot, const struct key *viewer,
                      int64_t since, store_done *done, void *owner);
// Gives { key_digest, time } for the last call of each of these keys, an array of digests.
void activity_last_uses(struct activity *activity, struct op **slot, json_object *digests,
                        store_done *done, void *owner);
