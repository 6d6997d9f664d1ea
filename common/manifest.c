#include "common/manifest.h"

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
                                    .before.offset = -1, .after.offset = -1, .order = count };
    return manifest->entries[count] = entry;
}

static void entry_free(struct change_entry *entry) {
    free(entry->path);
    free(entry->twin);
    free(entry->moved_to);
    wire_free(&entry->attributes);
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

static int by_path_and_order(const void *a, const void *b) {
    const struct change_entry *one = *(struct change_entry *const *)a,
                              *other = *(struct change_entry *const *)b;
    int order = strcmp(one->path, other->path);
    return order ? order : (one->order > other->order) - (one->order < other->order);
}

void manifest_sort(struct manifest *manifest) {
    if (manifest->count)
        qsort(manifest->entries, manifest->count, sizeof(struct change_entry *), by_path_and_order);
}

struct change_entry *manifest_find(const struct manifest *sorted, const char *path) {
    const struct change_entry *wanted = &(struct change_entry){ (char *)path };
    struct change_entry **found = sorted->count ? bsearch(&wanted, sorted->entries, sorted->count,
                                                          sizeof(struct change_entry *), by_path)
                                                : NULL;
    return found ? *found : NULL;
}

// The index of the first entry that does not come before the folder's path followed by `next`.
static size_t find_bound(const struct manifest *sorted, const char *folder, unsigned char next) {
    size_t low = 0, high = sorted->count, length = strlen(folder);
    while (low < high) {
        size_t middle = (low + high) / 2;
        const char *path = sorted->entries[middle]->path;
        int order = strncmp(path, folder, length);
        if (order < 0 || (order == 0 && (unsigned char)path[length] < next))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void manifest_find_below(const struct manifest *sorted, const char *folder, size_t *first,
                         size_t *end) {
    *first = find_bound(sorted, folder, '/');
    *end = find_bound(sorted, folder, '/' + 1);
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
        wire_put(out, state->proof == PROOF_TIME ? TAG_MTIME : TAG_DIGEST, state->mark,
                 state->proof == PROOF_DIGEST ? sizeof state->mark : sizeof(uint64_t));
    if (state->attributes)
        wire_put_number(out, TAG_ATTRIBUTES, (int64_t)state->attributes);
    if (state->offset >= 0)
        wire_put_number(out, TAG_OFFSET, state->offset);
    wire_close(out, field);
}

static struct file_state read_state(struct wire_view fields) {
    struct wire_view digest = wire_get(fields, TAG_DIGEST),
                     mark = digest.data ? digest : wire_get(fields, TAG_MTIME);
    struct file_state state = {
        .mode = (uint32_t)wire_count(fields, TAG_MODE, S_IFMT | 07777),
        .uid = (uint32_t)wire_count(fields, TAG_UID, UINT32_MAX),
        .gid = (uint32_t)wire_count(fields, TAG_GID, UINT32_MAX),
        .proof = !mark.data                      ? PROOF_NONE
                 : !digest.data                  ? PROOF_TIME
                 : digest.length == BLAKE2B_SIZE ? PROOF_DIGEST
                                                 : PROOF_WEAK_DIGEST,
        .attributes = (uint64_t)wire_number(fields, TAG_ATTRIBUTES),
        .size = wire_count(fields, TAG_SIZE, LARGEST),
        .offset = wire_has(fields, TAG_OFFSET) ? wire_count(fields, TAG_OFFSET, LARGEST) : -1,
    };
    if (mark.data && mark.length <= sizeof state.mark)
        memcpy(state.mark, mark.data, mark.length);
    return state;
}

static void write_flag(struct wire_out *out, enum wire_tag tag, bool is_set) {
    if (is_set)
        wire_put(out, tag, "", 0);
}

// The owner comes first, so that a listing of the spool has little to read.
void manifest_write_head(const struct manifest *manifest, struct wire_out *out) {
    wire_put_text(out, TAG_OWNER, manifest->owner);
    wire_put_text(out, TAG_TEXT, manifest->label);
    if (manifest->gap)
        wire_put_number(out, TAG_GAP, manifest->gap);
    wire_put_number(out, TAG_CHANGED_US, manifest->time_us);
    wire_put_number(out, TAG_DURATION_MS, manifest->duration_ms);
    write_flag(out, TAG_COMPLETES_UNDO, manifest->completes_undo);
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
    wire_put_text(out, TAG_MOVED_TO, entry->moved_to);
    if (entry->likeness)
        wire_put_number(out, TAG_LIKENESS, (int64_t)entry->likeness);
    if (entry->was.inode)
        wire_put_number(out, TAG_WAS, (int64_t)entry->was.inode);
    if (entry->attributes.length)
        wire_put(out, TAG_ATTRIBUTES, entry->attributes.data, entry->attributes.length);
    write_flag(out, TAG_INODE, entry->kept_inode);
    write_flag(out, TAG_MOVING, entry->is_moving);
    write_flag(out, TAG_HAD_WRITER, entry->had_writer);
    write_flag(out, TAG_SHARED, entry->is_shared);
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
           (state_has_content(state) && state_has_digest(state) &&
            state->size <= (S_ISLNK(state->mode) ? PATH_MAX - 1 : CHANGE_MAX_FILE) &&
            state->offset + state->size <= 2 * (int64_t)CHANGE_MAX_BYTES);
}

static bool read_entry(struct manifest *manifest, struct wire_view item) {
    struct wire_view path = wire_get(item, TAG_PATH), twin = wire_get(item, TAG_NAME),
                     moved_to = wire_get(item, TAG_MOVED_TO),
                     attributes = wire_get(item, TAG_ATTRIBUTES);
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
    entry->moved_to = moved_to.data ? wire_copy(moved_to) : NULL;
    entry->likeness = (uint64_t)wire_number(item, TAG_LIKENESS);
    entry->was.inode = (uint64_t)wire_number(item, TAG_WAS);
    wire_append(&entry->attributes, attributes.data, attributes.length);
    entry->is_moving = wire_has(item, TAG_MOVING);
    entry->had_writer = wire_has(item, TAG_HAD_WRITER);
    entry->is_shared = wire_has(item, TAG_SHARED);
    return is_sound(&entry->before) && is_sound(&entry->after);
}

static void drop_repeats(struct manifest *sorted) {
    size_t kept = 0;
    for (size_t i = 0; i < sorted->count; i++) {
        if (kept && strcmp(sorted->entries[kept - 1]->path, sorted->entries[i]->path) == 0)
            entry_free(sorted->entries[--kept]);
        sorted->entries[kept++] = sorted->entries[i];
    }
    sorted->count = kept;
}

// Returns false unless each move leads to an entry of its own.
static bool link_moves(const struct manifest *sorted) {
    for (size_t i = 0; i < sorted->count; i++) {
        struct change_entry *entry = sorted->entries[i],
                            *target =
                                entry->moved_to ? manifest_find(sorted, entry->moved_to) : NULL;
        if (entry->moved_to &&
            (!target || target == entry || target->origin || !entry->before.mode))
            return false;
        if (target)
            target->origin = entry;
    }
    return true;
}

bool manifest_read(struct manifest *manifest, struct wire_view bytes) {
    struct wire_view label = wire_get(bytes, TAG_TEXT);
    *manifest = (struct manifest){
        .label = wire_copy(label.length <= LONGEST_LABEL ? label : (struct wire_view){ 0 }),
        .owner = wire_text(bytes, TAG_OWNER),
        .gap = (enum wire_gap)wire_count(bytes, TAG_GAP, GAP_COUNT - 1),
        .duration_ms = wire_count(bytes, TAG_DURATION_MS, INT32_MAX),
        .completes_undo = wire_has(bytes, TAG_COMPLETES_UNDO),
        .time_us = wire_count(bytes, TAG_CHANGED_US, INT64_MAX / 1000),
    };
    wire_each (item, bytes, TAG_ITEM)
        if (manifest->count == 4 * (size_t)CHANGE_MAX_PATHS || !read_entry(manifest, item))
            return false;
    manifest_sort(manifest);
    drop_repeats(manifest);
    return link_moves(manifest);
}

int64_t manifest_copied_bytes(const struct manifest *manifest) {
    int64_t size = 0;
    for (size_t i = 0; i < manifest->count; i++)
        size += manifest->entries[i]->before.offset < 0 ? 0 : manifest->entries[i]->before.size;
    return size;
}

void manifest_free(struct manifest *manifest) {
    while (manifest->count)
        entry_free(manifest->entries[--manifest->count]);
    free(manifest->entries);
    free(manifest->label);
    free(manifest->owner);
    *manifest = (struct manifest){ 0 };
}

bool state_same_content(const struct file_state *one, const struct file_state *other) {
    if ((one->mode & S_IFMT) != (other->mode & S_IFMT))
        return false;
    return (!one->proof && !other->proof) ||
           (one->proof == other->proof && one->size == other->size &&
            memcmp(one->mark, other->mark, sizeof one->mark) == 0);
}

bool state_same_status(const struct file_state *one, const struct file_state *other) {
    return one->mode == other->mode && one->uid == other->uid && one->gid == other->gid &&
           (!one->attributes || !other->attributes || one->attributes == other->attributes);
}

bool entry_needs_copy(const struct change_entry *entry) {
    return state_has_content(&entry->before) && entry->before.proof &&
           (!entry->kept_inode || entry->twin ||
            !state_same_content(&entry->before, &entry->after));
}
