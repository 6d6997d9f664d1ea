// Knows which app each container is, and keeps what happens to it. An app's *lineage* is its name
// in the state database. It stays the same when the app is renamed or recreated, and no other app
// ever gets it.
#pragma once

#include <json-c/linkhash.h>

#include "docker/events.h"
#include "gateway/history/runs.h"
#include "gateway/store/store.h"

struct history {
    // Set by the owner.
    struct store *store;
    struct docker *docker;
    double keep;
    void (*failed)(struct history *history, const char *lineage, const char *name,
                   const struct failure *failure); // optional

    // By lineage: { traits, container, created }, of its newest container (identity.h). Once that
    // has gone there are also `removed`, a time; `had_finished`, for a job that exited with 0; and
    // `was_stopped`, if it was stopped in good order first.
    json_object *apps;
    struct lh_table *watches; // by ID, for each container that is left (watch.h)
    struct op *ageing, *polling, *waking;
    struct list waiting;
    int64_t listings;
};

int history_open(struct history *history, struct error *err);
void history_close(struct history *history);

// Begins the history of an inspected container, unless it has one. `image` may be NULL.
void history_admit(struct history *history, json_object *container, json_object *image);
// Lends it, or NULL for a container that has not been admitted, or has gone.
const char *history_lineage(const struct history *history, const char *container_id);

const struct runs *history_runs(const struct history *history,
                                const char *container_id); // likewise
// Whether its app has another container, which is newer and is still there.
bool history_is_replaced(const struct history *history, const char *container_id);

void history_note_event(struct history *history, const struct docker_event *event);
// For a signal that did not go through the Engine.
void history_note_signal(struct history *history, const char *container_id, int signal);
// A snapshot's data has been put back into the container's mounts.
void history_note_restore(struct history *history, const char *container_id,
                          const char *snapshot_id, const char *key);
// For a container that is no longer an app. That counts as its removal.
void history_note_departure(struct history *history, const char *container_id);
// For when events may have been missed.
void history_catch_up(struct history *history);
// A listing tells of each container that may be an app. At its end, the others have gone.
void history_begin_listing(struct history *history);
void history_note_listed(struct history *history, json_object *container);
void history_end_listing(struct history *history);

// Calls back, with no error, once all that an inspected container shows has gone to the store.
void history_await(struct history *history, struct op **slot, json_object *container, op_done *done,
                   void *owner);
