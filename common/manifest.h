// The list of what one change did: each path's state before and after. The runner writes it, the
// gateway stores it, and an undo sends it back. Its bytes are fields of the wire, and not trusted.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "common/blake2b.h"
#include "common/wire/frame.h"

enum {
    CHANGE_ID_LENGTH = 16,
    CHANGE_MAX_PATHS = 20000,
    CHANGE_MAX_FILE = 64 << 20,
    CHANGE_MAX_BYTES = 256 << 20,
    CHANGE_MAX_PATH_BYTES = 2 << 20, // of all its paths together
    CHANGE_MAX_MANIFEST = 20 << 20,
    CHANGE_MAX_SHOWN = 256 << 10, // of a file whose difference is shown
};

// How a file's content is told from any other.
enum proof {
    PROOF_NONE,        // it has none, or its content does not matter
    PROOF_DIGEST,      // of its bytes, or of a link's target
    PROOF_TIME,        // of its last write, for one that is too much to read
    PROOF_WEAK_DIGEST, // of 64 bits, in changes that version 0.2 stored
};

struct file_state {
    uint32_t mode; // with its type; 0 if nothing is there
    uint32_t uid, gid;
    enum proof proof;
    unsigned char mark[BLAKE2B_SIZE]; // the digest or the time, and then zeroes
    int64_t size;
    int64_t offset;      // of its copy among the change's data, or -1
    uint64_t attributes; // stands for its extended attributes; 0 if they are not known
};

struct change_entry {
    char *path;
    size_t root_length; // of the mount at its start, as place_request has it
    struct file_state before, after;
    struct wire_out attributes; // those that it had before (common/files/attributes.h)
    char *twin;                 // another name that the file had before, or NULL
    // What was here before was only renamed to that path, and so has no copy; or NULL.
    char *moved_to;
    uint64_t likeness;           // of what was renamed (runner/journal/state.h), or 0
    struct change_entry *origin; // the entry whose `moved_to` this is, or NULL
    bool kept_inode;             // it is still the same file
    bool had_writer;             // it was removed while a process had it open for writing
    bool is_shared;              // another process wrote it while the change was made
    struct {
        uint32_t uid, gid;
    } folder; // the owner of the one that holds it
    struct {
        uint64_t device, inode, links;
    } was; // only the inode is stored

    // Only while it is recorded.
    enum wire_gap gap;
    size_t order;
    bool is_moving;  // it may have been renamed, and nothing else has been done to it
    bool is_touched; // it may have been removed or written
    bool has_vanished, is_unchanged, lacks_names;
};

// All zeroes is an empty one. It owns its entries.
struct manifest {
    struct change_entry **entries;
    size_t count;
    char *label;         // the gateway's own words on the call
    char *owner;         // the state database that it is meant for
    enum wire_gap gap;   // why it is incomplete
    int64_t time_us;     // of its end
    int64_t duration_ms; // from its first write
    bool completes_undo; // it is an undo, after which all of that change is undone
};

// Lends a new entry, with nothing before or after.
struct change_entry *manifest_add(struct manifest *manifest, const char *path);
void manifest_remove(struct manifest *manifest, size_t index); // the last one takes its place
void manifest_sort(struct manifest *manifest);                 // a folder comes before its content
struct change_entry *manifest_find(const struct manifest *sorted, const char *path);
// Gives the indexes from *first up to *end of the entries below a folder.
void manifest_find_below(const struct manifest *sorted, const char *folder, size_t *first,
                         size_t *end);

// What these write may be joined in any order. Of two entries for a path, the later one counts.
void manifest_write_head(const struct manifest *manifest, struct wire_out *out);
void manifest_write_entry(const struct change_entry *entry, struct wire_out *out);
void manifest_write(const struct manifest *manifest, struct wire_out *out);
// Gives it sorted. Returns false if an entry makes no sense; free it either way.
bool manifest_read(struct manifest *manifest, struct wire_view bytes);

int64_t manifest_copied_bytes(const struct manifest *manifest); // of what was there before

void manifest_free(struct manifest *manifest);
#define auto_manifest __attribute__((cleanup(manifest_free))) struct manifest

static inline bool state_has_content(const struct file_state *state) {
    return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

static inline bool state_has_digest(const struct file_state *state) {
    return state->proof == PROOF_DIGEST || state->proof == PROOF_WEAK_DIGEST;
}

// Whether the two are of one type, with the same content as far as either has a proof.
bool state_same_content(const struct file_state *one, const struct file_state *other);
// Their mode, their owner, and their extended attributes if both are known.
bool state_same_status(const struct file_state *one, const struct file_state *other);
// Whether an undo has to write what the path held before.
bool entry_needs_copy(const struct change_entry *entry);
