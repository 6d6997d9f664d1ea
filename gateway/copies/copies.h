// The snapshots and clones that this gateway has made, which are its *copies*: which there are, and
// their removal when they expire, are asked to go, or were left unfinished. Each is:
//
//   id, kind     "snapshot" or "clone"
//   state        "making", "ready" or "removing"
//   time, expires, size, key, key_digest, reason
//   entry        of the app that a call on it is made for
//   apps[]       the entries of all that it has
//   mounts[]     of a snapshot: { app, lineage, path, source, type, size }, in the order of its
//   folders
#pragma once

#include "gateway/store/store.h"
#include "reconcile/site.h"

struct copies {
    // Set by the owner.
    struct store *store;
    const struct site *site;
    double keep;
    int64_t most_bytes; // of all snapshots
    // Whether a procedure is at work with it, so that it must stay.
    bool (*is_in_use)(struct copies *copies, const char *id);

    json_object *all; // by ID, oldest first
    char *going;      // the ID of the one that is being removed
    struct op *work;
    struct list waiting;
};

int copies_open(struct copies *copies, struct error *err); // blocks, as store_read_first does
void copies_close(struct copies *copies);

json_object *copies_find(const struct copies *copies, const char *id); // lent, or NULL
int64_t copies_room(const struct copies *copies, const char *id); // for snapshots, but for that one

// Adds it, or stores what has been changed in it.
void copies_put(struct copies *copies, struct op **slot, json_object *copy, store_done *done,
                void *owner);
// Calls back once it has gone, or a try has failed. It goes in the end either way.
void copies_remove(struct copies *copies, struct op **slot, const char *id, op_done *done,
                   void *owner);
void copies_note_volume_gone(struct copies *copies, const char *name);

// The caller frees the name.
char *copies_name_volume(const char *snapshot_id);
