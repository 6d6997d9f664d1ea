// History in the state database: every statement about it, and how much is kept.
#pragma once

#include "gateway/store/store.h"

// Whose rows are meant, and the transaction that statements are added to.
struct rows {
    const char *lineage, *container;
    struct transaction *transaction;
};

// One row of an app's history. An event that repeats keeps the time at which it `began`, and that
// and its kind tell it from the container's others.
struct event {
    const char *kind;
    int64_t began, time;
    json_object *details; // its further fields, or NULL
};

// `app` is { traits, container, created, removed }, of its newest container.
void rows_put_app(struct rows *rows, json_object *app);
// The activity that was stored before its app had a lineage, under this name and since this time.
void rows_claim_activity(struct rows *rows, const char *name, int64_t since);
// `mark` is how far the container's history has been written.
void rows_put_container(struct rows *rows, int64_t created, json_object *mark);
void rows_put_logs(struct rows *rows, const char *logs);
void rows_put_event(struct rows *rows, const struct event *event);
void rows_drop_event(struct rows *rows, const char *kind, int64_t began);
// Adds a `created` or `updated` event, and a revision if the setup is not that of the last one.
// Another `created` for the same container takes the place of the first.
void rows_put_setup(struct rows *rows, const char *kind, int64_t time, json_object *setup);
void rows_put_removal(struct rows *rows, int64_t time, bool is_time_known);
// A removal whose time is not known came before this container was created.
void rows_date_removals(struct rows *rows, int64_t created);
// Also drops the app's oldest rows, if it has more than its share.
void rows_commit(struct rows *rows, struct store *store);

void rows_drop_older(struct store *store, int64_t time);
void rows_drop_app(struct store *store, const char *lineage);

// Blocks. Gives { lineage, app } for each app, and then { id, lineage, created, mark } for each
// container that has not been removed.
json_object *rows_load(struct store *store, struct error *err);

// Gives { kind, container, began, time, details, revision, setup, setup_before }, newest first.
// The two setups are there only if they differ.
void rows_read_events(struct store *store, struct op **slot, const char *lineage, int64_t since,
                      int64_t limit, store_done *done, void *owner);
// Gives { id, logs } of the container that ran before this one, if one is known.
void rows_read_previous(struct store *store, struct op **slot, const char *container,
                        store_done *done, void *owner);
// Gives { lineage, number, image, image_id, image_digest, volumes } for each revision of an array
// of lineages, newest first. `volumes` is their names, with spaces between.
void rows_read_revisions(struct store *store, struct op **slot, json_object *lineages,
                         store_done *done, void *owner);
// Gives { number, setup, was_rolled_back } for each revision of one app, newest first.
void rows_read_setups(struct store *store, struct op **slot, const char *lineage, store_done *done,
                      void *owner);
// Gives { lineage, name, read_only } for each app that has had the volume in any revision.
void rows_read_volume_users(struct store *store, struct op **slot, const char *volume,
                            store_done *done, void *owner);

// The revision that came with this container did not work, so it is nobody's "previous".
void rows_mark_rolled_back(struct store *store, const char *container);
