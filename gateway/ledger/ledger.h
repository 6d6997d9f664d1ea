// The stored changes: every statement about them, and how long they are kept.
#pragma once

#include "gateway/history/history.h"
#include "gateway/ledger/change_id.h"
#include "gateway/ledger/collected.h"
#include "gateway/store/store.h"

struct ledger {
    // Set by the owner.
    struct store *store;
    struct docker *docker;
    const struct history *history;
    double keep;
    int64_t keep_size;

    struct op *ageing, *checking;
    json_object *volumes; // those that are still to be checked
};

void ledger_open(struct ledger *ledger);
void ledger_close(struct ledger *ledger);

// Which change, in what follows.
struct change_key {
    const char *lineage; // lent
    struct change_id id;
};
struct change_key change_key_of(const char *lineage, const char *id);

// Storing one takes these three, in as many transactions as need be. Until the last, it shows as
// one that cannot be undone. One that is already stored whole stays as it is, but an interim one
// gives way, and keeps its pieces.
void ledger_add_head(const struct ledger *ledger, struct transaction **transaction,
                     const struct change_key *key, const char *app_id,
                     const struct collected *collected);
void ledger_add_piece(struct transaction **transaction, const struct change_key *key,
                      int64_t position, struct wire_view data);
void ledger_add_end(struct transaction **transaction, const struct change_key *key,
                    const struct collected *collected);
// For a job whose interim change has turned out to be none.
void ledger_add_withdrawal(struct transaction **transaction, const struct change_key *key);

// A change of an app's setup (gateway/tools/configure/). Where it is of several apps, each has a
// row under the same ID. Its pieces are archives, and it shows as one that cannot be undone until
// the second of these.
void ledger_add_setup_head(const struct ledger *ledger, struct transaction **transaction,
                           const struct change_key *key, const char *app_id, json_object *label,
                           json_object *archives);
void ledger_add_setup_end(struct transaction **transaction, const struct change_key *key,
                          json_object *summary, json_object *reversal, const char *undoes);
void ledger_drop_unfinished(const struct ledger *ledger, const char *id);
// Gives { data } for the archive with this index, if there is one.
void ledger_read_archive(const struct ledger *ledger, struct op **slot,
                         const struct change_key *key, size_t index, store_done *done, void *owner);

// A stored change. All is lent from `row`, which is NULL if there is no such change.
struct change {
    json_object *row;
    const char *id, *app_id, *undoes;
    const char *gap;     // why it is incomplete, or NULL
    const char *why_not; // it cannot be undone, for that or any other reason; or NULL
    int64_t number, time, files;
    bool is_collected, is_undone, is_command;
    // collected.h describes these, as its label and its summary.
    json_object *label, *paths, *mounts, *access;
    bool has_layer, has_writer, needs_operate;
    json_object *setup; // { apps[], differences[], patch, left_behind[] }, if that is what changed
    json_object *reversal; // what undoes that, with its secrets; only from ledger_load
};
struct change change_of(json_object *row);

// All but `limit` are optional.
struct change_search {
    int64_t limit;
    json_object *ids; // an array
    const char *key;
    int64_t since, until;
};

// These give rows for change_of, newest first.
void ledger_list(const struct ledger *ledger, struct op **slot, const char *lineage,
                 const struct change_search *search, store_done *done, void *owner);
void ledger_load(const struct ledger *ledger, struct op **slot, const struct change_key *key,
                 store_done *done, void *owner); // also with its `manifest`

// Gives { position, data } for the next pieces after a position: about 1 MiB, and none at the end.
void ledger_read_pieces(const struct ledger *ledger, struct op **slot, int64_t number,
                        int64_t after, store_done *done, void *owner);
// Adds a statement that gives { hunks }, between two copies of at most one piece. An offset of -1
// is no content.
void ledger_add_diff(struct transaction **transaction, int64_t number, int64_t old_offset,
                     int64_t new_offset);

// If the change was itself an undo, the one that it undid is in force again. Collecting a complete
// undo does this by itself.
void ledger_mark_undone(const struct ledger *ledger, const struct change_key *key);

// Gives { id, key, path } for each of these paths in each of the app's other changes that ended
// after a time, newest first.
void ledger_find_later(const struct ledger *ledger, struct op **slot, const struct change_key *key,
                       int64_t time, json_object *paths, store_done *done, void *owner);

// Drops the copies that were taken from a volume before this time.
void ledger_forget_volume(const struct ledger *ledger, const char *name, int64_t time);
