// Writes the history of one container: from events as they come, and by catching up with an
// inspect when some may have been missed.
#pragma once

#include "gateway/history/last_logs.h"
#include "gateway/history/runs.h"

struct history;

struct watch {
    // Set by the owner. The watch takes the three strings.
    struct history *history; // only for the callbacks
    struct store *store;
    struct docker *docker;
    json_object *apps;           // lent: see history.h
    char *id, *lineage, *digest; // of its image, or NULL
    int64_t created, listing;    // the second: the number of the last one that had it
    void (*inspected)(struct watch *watch, json_object *container); // before that is written
    void (*gone)(struct watch *watch, int64_t time);                // which frees it
    void (*failed)(struct watch *watch);                            // runs.failure is new

    struct runs runs;
    int64_t told_failure;          // its time
    char *setup_digest, *networks; // as last written
    bool is_draft;                 // its setup is from before its start, and may yet be added to
    struct last_logs logs;
    struct op *first_logs;

    // A catch-up. Events are held meanwhile, since they are newer than what it will find.
    struct op *turn, *step;
    json_object *container, *held;
    bool wants_another;
    struct list waiting;
};

// `mark` is what an earlier gateway stored, or NULL.
void watch_open(struct watch *watch, json_object *mark);
void watch_free(struct watch *watch);

// Lends the app whose newest container this is, or NULL.
json_object *watch_headed_app(const struct watch *watch);

// The first may end in `gone`, and the third does.
void watch_note_event(struct watch *watch, const struct docker_event *event);
void watch_catch_up(struct watch *watch);
void watch_remove(struct watch *watch);

void watch_note_listed(struct watch *watch, json_object *listed);
bool watch_is_behind(const struct watch *watch, json_object *inspected);
