// Records one change: it is told of each write before that happens, and first copies what the
// write would destroy. It touches the spool only once there is something to record.
#pragma once

#include "changes/names.h"
#include "changes/spool.h"

// What is about to be done to a place.
enum touch {
    TOUCH_CREATE,  // it fails if something is there
    TOUCH_STATUS,  // its owner or mode
    TOUCH_NAME,    // it is removed, replaced or given another name
    TOUCH_CONTENT, // by any of its names
};

struct journal {
    char id[CHANGE_ID_LENGTH + 1];
    bool is_required, has_refused;
    struct wire_view record; // the request's, which is lent
    struct manifest roots;   // each has its real path as its `twin`

    struct manifest manifest;
    void *by_path; // its entries, as a tree of search.h
    struct names names;
    int log, data; // -1 until the first entry
    int64_t room, data_size, path_bytes;
};

// Takes a request's RECORD. Returns false, and the journal records nothing, if it has none. Call it
// before the process changes its root, and give it to journal_seal in the end.
bool journal_open(struct journal *journal, struct wire_view request);

// Each returns -1 and sets errno if the write cannot be recorded and must therefore not happen.
// A place outside the roots is ignored.
int journal_note(struct journal *journal, const struct place *place, enum touch touch);
int journal_note_move(struct journal *journal, const struct place *from, const struct place *to);
int journal_note_gap(struct journal *journal, enum wire_gap gap); // a write that cannot be followed

// Whether the change has itself made what is at this path, so that nothing done to it needs a note.
bool journal_has_made(const struct journal *journal, const char *path);

// Has the one write path (files/replace.h) note all that it does in this journal; NULL ends that.
void journal_follow_writes(struct journal *journal);

// Frees it, and leaves its files.
void journal_close(struct journal *journal);
