#include "changes/manifest.h"

#include <limits.h>

enum { LONGEST_LABEL = 16384 };
static const int64_t LARGEST = INT64_C(1) << 60;

struct change_entry *manifest_add(struct manifest *manifest, const char *path) {
    size_t count = manifest->count++;
    // It doubles at each power of two.
    if (!(count & (count - 1)))
        manifest->entries =
            realloc(manifest->entries,
                    (2 * count + 1) * sizeof(struct change_entry *)); // NOLINT(*-realloc-usage)
    struct change_entry *entry = malloc(sizeof *entry);
    if (!manifest->entries || !entry)
        abort();
    *entry = (struct change_entry){ wire_copy((struct wire_view){ path, strlen(path) }),
                                    .before.offset = -1, .after.offset = -1 };
    return manifest->entries[count] = entry;
}

static void entry_free(struct change_entry *entry) {
    free(entry->path);
    free(entry->twin);
    free(entry);
}

void manifest_remove(struct manifest *manifest, size_t index) {
    entry_free(manifest->entries[index]);
    manifest->entries[index] = manifest->entries[--manifest->count];
}

static int by_path(const void *a, const void *b) {
    return strcmp((*(struct change_entry *const *)a)->path,
                  (*(struct change_entry *const *)b)->path);
}

void manifest_sort(struct manifest *manifest) {
    if (manifest->count)
        qsort(manifest->entries, manifest->count, sizeof(struct change_entry *), by_path);
}

struct change_entry *manifest_find(const struct manifest *sorted, const char *path) {
    const struct change_entry *wanted = &(struct change_entry){ (char *)path };
    struct change_entry **found = sorted->count ? bsearch(&wanted, sorted->entries, sorted->count,
                                                          sizeof(struct change_entry *), by_path)
                                                : NULL;
    return found ? *found : NULL;
}

static void write_state(const struct file_state *state, enum wire_tag tag, struct wire_out *out) {
    if (!state->mode)
        return;
    size_t field = wire_open(out, tag);
    wire_put_number(out, TAG_MODE, state->mode);
    wire_put_number(out, TAG_UID, state->uid);
    wire_put_number(out, TAG_GID, state->gid);
    wire_put_number(out, TAG_SIZE, state->size);
    if (state->proof)
        wire_put_number(out, state->proof == PROOF_DIGEST ? TAG_DIGEST : TAG_MTIME,
                        (int64_t)state->mark);
    if (state->offset >= 0)
        wire_put_number(out, TAG_OFFSET, state->offset);
    wire_close(out, field);
}

static struct file_state read_state(struct wire_view fields) {
    enum proof proof = wire_has(fields, TAG_DIGEST)  ? PROOF_DIGEST
                       : wire_has(fields, TAG_MTIME) ? PROOF_TIME
                                                     : PROOF_NONE;
    return (struct file_state){
        .mode = (uint32_t)wire_count(fields, TAG_MODE, S_IFMT | 07777),
        .uid = (uint32_t)wire_count(fields, TAG_UID, UINT32_MAX),
        .gid = (uint32_t)wire_count(fields, TAG_GID, UINT32_MAX),
        .proof = proof,
        .mark = (uint64_t)wire_number(fields, proof == PROOF_DIGEST ? TAG_DIGEST : TAG_MTIME),
        .size = wire_count(fields, TAG_SIZE, LARGEST),
        .offset = wire_has(fields, TAG_OFFSET) ? wire_count(fields, TAG_OFFSET, LARGEST) : -1,
    };
}

void manifest_write_head(const struct manifest *manifest, struct wire_out *out) {
    wire_put_text(out, TAG_TEXT, manifest->label);
    wire_put_number(out, TAG_GAP, manifest->gap);
    wire_put_number(out, TAG_CHANGED_US, manifest->time_us);
}

void manifest_write_entry(const struct change_entry *entry, struct wire_out *out) {
    size_t item = wire_open(out, TAG_ITEM);
    wire_put_text(out, TAG_PATH, entry->path);
    wire_put(out, TAG_ROOT, entry->path, entry->root_length);
    write_state(&entry->before, TAG_BEFORE, out);
    write_state(&entry->after, TAG_AFTER, out);
    wire_put_text(out, TAG_NAME, entry->twin);
    wire_put_number(out, TAG_UID, entry->folder.uid);
    wire_put_number(out, TAG_GID, entry->folder.gid);
    if (entry->kept_inode)
        wire_put(out, TAG_INODE, "", 0);
    if (entry->is_in_place)
        wire_put(out, TAG_IN_PLACE, "", 0);
    wire_close(out, item);
}

void manifest_write(const struct manifest *manifest, struct wire_out *out) {
    manifest_write_head(manifest, out);
    for (size_t i = 0; i < manifest->count; i++)
        manifest_write_entry(manifest->entries[i], out);
}

// Absolute, and with no empty name, "." or "..".
static bool is_clean_path(struct wire_view path) {
    if (!path.length || path.length >= PATH_MAX || *path.data != '/' ||
        memchr(path.data, '\0', path.length))
        return false;
    for (size_t start = 1, end = 1; path.length > 1 && end <= path.length; end++) {
        if (end < path.length && path.data[end] != '/')
            continue;
        if (end - start <= 2 && memcmp(path.data + start, "..", end - start) == 0)
            return false;
        start = end + 1;
    }
    return true;
}

static bool is_sound(const struct file_state *state) {
    return state->offset < 0 ||
           (state_has_content(state) && state->proof == PROOF_DIGEST &&
            state->size <= (S_ISLNK(state->mode) ? PATH_MAX - 1 : CHANGE_MAX_FILE) &&
            state->offset + state->size <= 2 * (int64_t)CHANGE_MAX_BYTES);
}

static bool read_entry(struct manifest *manifest, struct wire_view item) {
    struct wire_view path = wire_get(item, TAG_PATH), twin = wire_get(item, TAG_NAME);
    size_t root_length = wire_get(item, TAG_ROOT).length;
    if (!is_clean_path(path) || (twin.data && !is_clean_path(twin)) || !root_length ||
        root_length > path.length)
        return false;
    char *text = wire_copy(path);
    struct change_entry *entry = manifest_add(manifest, text);
    free(text);
    entry->root_length = root_length;
    entry->before = read_state(wire_get(item, TAG_BEFORE));
    entry->after = read_state(wire_get(item, TAG_AFTER));
    entry->twin = twin.data ? wire_copy(twin) : NULL;
    entry->folder.uid = (uint32_t)wire_count(item, TAG_UID, UINT32_MAX);
    entry->folder.gid = (uint32_t)wire_count(item, TAG_GID, UINT32_MAX);
    entry->kept_inode = wire_has(item, TAG_INODE);
    entry->is_in_place = wire_has(item, TAG_IN_PLACE);
    return is_sound(&entry->before) && is_sound(&entry->after);
}

// A path is noted again only to add its content, so the later entry is the one with a proof.
static void drop_repeats(struct manifest *manifest) {
    size_t kept = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        struct change_entry *entry = manifest->entries[i],
                            **last = kept ? &manifest->entries[kept - 1] : NULL;
        if (!last || strcmp((*last)->path, entry->path) != 0) {
            manifest->entries[kept++] = entry;
        } else if (entry->before.proof) {
            entry_free(*last);
            *last = entry;
        } else {
            entry_free(entry);
        }
    }
    manifest->count = kept;
}

bool manifest_read(struct manifest *manifest, struct wire_view bytes) {
    struct wire_view label = wire_get(bytes, TAG_TEXT);
    *manifest = (struct manifest){
        .label = wire_copy(label.length <= LONGEST_LABEL ? label : (struct wire_view){ 0 }),
        .gap = (enum wire_gap)wire_count(bytes, TAG_GAP, GAP_DAMAGED),
        .time_us = wire_count(bytes, TAG_CHANGED_US, INT64_MAX / 1000),
    };
    wire_each (item, bytes, TAG_ITEM)
        if (manifest->count == 2 * (size_t)CHANGE_MAX_PATHS || !read_entry(manifest, item))
            return false;
    manifest_sort(manifest);
    drop_repeats(manifest);
    return true;
}

void manifest_free(struct manifest *manifest) {
    while (manifest->count)
        entry_free(manifest->entries[--manifest->count]);
    free(manifest->entries);
    free(manifest->label);
    *manifest = (struct manifest){ 0 };
}

bool state_same_content(const struct file_state *one, const struct file_state *other) {
    if ((one->mode & S_IFMT) != (other->mode & S_IFMT))
        return false;
    return (!one->proof && !other->proof) ||
           (one->proof == other->proof && one->mark == other->mark && one->size == other->size);
}

bool state_same_status(const struct file_state *one, const struct file_state *other) {
    return one->mode == other->mode && one->uid == other->uid && one->gid == other->gid;
}

bool entry_needs_copy(const struct change_entry *entry) {
    return state_has_content(&entry->before) && entry->before.proof &&
           (!entry->kept_inode || entry->twin ||
            !state_same_content(&entry->before, &entry->after));
}
