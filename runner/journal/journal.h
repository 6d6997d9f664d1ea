// Records one change: it is told of each write before that happens, and first copies what the
// write would destroy. It touches the spool only once there is something to record.
#pragma once

#include "common/spool.h"
#include "runner/journal/names.h"

// What is about to be done to a place.
enum touch {
    TOUCH_CREATE,  // it fails if something is there
    TOUCH_STATUS,  // its owner, mode or extended attributes
    TOUCH_MOVE,    // it is renamed
    TOUCH_NAME,    // it is removed, replaced or given another name
    TOUCH_CONTENT, // by any of its names
};

// The last write that was refused, and how many were.
struct refusal {
    int64_t count;
    enum wire_gap gap;
    char path[256]; // its start; "" if it is not known
};

struct journal {
    char id[CHANGE_ID_LENGTH + 1];
    bool is_required; // a write that cannot be recorded is refused
    bool has_interim, is_ahead_of_interim;
    struct refusal refusal;
    struct wire_view record; // the request's, which is lent
    struct manifest roots;   // each has its real path as its `twin`; a skipped one `is_unchanged`

    struct manifest manifest;
    void *by_path, *moving; // trees of search.h: its entries, and by inode those that are moving
    struct names names;
    int log, data; // -1 until the first entry
    int64_t room, data_size, log_size, began_us;
    int64_t path_bytes, vanished;    // the second counts entries that may be dropped
    int64_t manifest_size, reserved; // the most that the manifest can take, and the room for it
};

// Takes a request's RECORD. Returns false, and the journal records nothing, if it has none. Call it
// before the process changes its root, and give it to seal_journal in the end.
bool journal_open(struct journal *journal, struct wire_view request);

// Each returns -1 and sets errno if the write cannot be recorded and must therefore not happen.
// A place outside the roots is ignored.
int journal_note(struct journal *journal, const struct place *place, enum touch touch);
int journal_note_move(struct journal *journal, const struct place *from, const struct place *to);
int journal_note_exchange(struct journal *journal, const struct place *one,
                          const struct place *other);
// For a write that cannot be followed. `path` may be NULL.
int journal_note_gap(struct journal *journal, enum wire_gap gap, const char *path);
// Refuses a write, even if the journal is not required.
int journal_refuse(struct journal *journal, enum wire_gap gap, const char *path);

// For a file that the job's own processes already have open for writing. Nothing is refused.
void journal_adopt(struct journal *journal, const struct place *file);
// Another process has written this path since it was noted.
void journal_note_shared(struct journal *journal, const char *path);
// The change is incomplete, whether or not the journal is required.
void journal_admit_gap(struct journal *journal, enum wire_gap gap);

bool journal_covers(struct journal *journal, const char *path); // it lies within the roots
// Whether the change has itself made what is at this path, so that nothing done to it needs a note.
bool journal_has_made(const struct journal *journal, const char *path);

// Has the one write path (common/files/replace.h) note all that it does in this journal; NULL ends
// that.
void journal_follow_writes(struct journal *journal);

// Frees it, and leaves its files.
void journal_close(struct journal *journal);
