// The list of what one change did: each path's state before and after. The runner writes it, the
// gateway stores it, and an undo sends it back. Its bytes are fields of the wire, and not trusted.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "wire/frame.h"

enum {
    CHANGE_ID_LENGTH = 16,
    CHANGE_MAX_PATHS = 20000,
    CHANGE_MAX_FILE = 64 << 20,
    CHANGE_MAX_BYTES = 256 << 20,
    CHANGE_MAX_PATH_BYTES = 2 << 20, // of all its paths together
    CHANGE_MAX_MANIFEST = 12 << 20,
    CHANGE_MAX_SHOWN = 256 << 10, // of a file whose difference is shown
};

// How a file's content is told from any other. These numbers are stored.
enum proof {
    PROOF_NONE = 0,   // it has none, or only its owner and mode matter
    PROOF_DIGEST = 1, // of its bytes, or of a link's target
    PROOF_TIME = 2,   // of its last write, for one that is too much to read
};

struct file_state {
    uint32_t mode; // with its type; 0 if nothing is there
    uint32_t uid, gid;
    enum proof proof;
    uint64_t mark; // the digest or the time
    int64_t size;
    int64_t offset; // of its copy among the change's data, or -1
};

struct change_entry {
    char *path;
    size_t root_length; // of the mount at its start, as place_request has it
    struct file_state before, after;
    char *twin;       // another name that the file had before, or NULL
    bool kept_inode;  // it is still the same file
    bool is_in_place; // in an undo: the app has bound this very file
    struct {
        uint32_t uid, gid;
    } folder; // the owner of the one that holds it

    // Only while it is recorded.
    enum wire_gap gap;
    bool is_unchanged, lacks_names;
    struct {
        uint64_t device, inode, links;
    } was;
};

// All zeroes is an empty one. It owns its entries.
struct manifest {
    struct change_entry **entries;
    size_t count;
    char *label;       // the gateway's own words on the call
    enum wire_gap gap; // why it is incomplete
    int64_t time_us;   // of its end
};

// Lends a new entry, with nothing before or after.
struct change_entry *manifest_add(struct manifest *manifest, const char *path);
void manifest_remove(struct manifest *manifest, size_t index); // the last one takes its place
void manifest_sort(struct manifest *manifest);                 // a folder comes before its content
struct change_entry *manifest_find(const struct manifest *sorted, const char *path);

// What these write may be joined in any order. Of two entries for a path, the later one counts.
void manifest_write_head(const struct manifest *manifest, struct wire_out *out);
void manifest_write_entry(const struct change_entry *entry, struct wire_out *out);
void manifest_write(const struct manifest *manifest, struct wire_out *out);
// Gives it sorted. Returns false if an entry makes no sense; free it either way.
bool manifest_read(struct manifest *manifest, struct wire_view bytes);

void manifest_free(struct manifest *manifest);
#define auto_manifest __attribute__((cleanup(manifest_free))) struct manifest

static inline bool state_has_content(const struct file_state *state) {
    return S_ISREG(state->mode) || S_ISLNK(state->mode);
}

// Whether the two are of one type, with the same content as far as either has a proof.
bool state_same_content(const struct file_state *one, const struct file_state *other);
bool state_same_status(const struct file_state *one, const struct file_state *other);
// Whether an undo has to write what the path held before.
bool entry_needs_copy(const struct change_entry *entry);
