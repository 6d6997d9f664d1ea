#include "runner/journal/moves.h"

static int by_inode(const void *a, const void *b) {
    const struct change_entry *one = *(struct change_entry *const *)a,
                              *other = *(struct change_entry *const *)b;
    // A journal that was read back has no devices, whose numbers need not outlast a container.
    if (one->was.inode == other->was.inode && one->was.device && other->was.device)
        return (one->was.device > other->was.device) - (one->was.device < other->was.device);
    return (one->was.inode > other->was.inode) - (one->was.inode < other->was.inode);
}

void moves_gather(struct moves *moves, const struct manifest *manifest) {
    *moves = (struct moves){ calloc(manifest->count + 1, sizeof(struct change_entry *)) };
    if (!moves->entries)
        abort();
    for (size_t i = 0; i < manifest->count; i++)
        if (manifest->entries[i]->is_moving)
            moves->entries[moves->count++] = manifest->entries[i];
    qsort(moves->entries, moves->count, sizeof(struct change_entry *), by_inode);
}

struct change_entry *moves_find(const struct moves *moves, const struct stat *file) {
    const struct change_entry *wanted =
        &(struct change_entry){ .was = { file->st_dev, file->st_ino } };
    struct change_entry **found =
        bsearch(&wanted, moves->entries, moves->count, sizeof(struct change_entry *), by_inode);
    return found && ((*found)->before.mode & S_IFMT) == (file->st_mode & S_IFMT) ? *found : NULL;
}

void moves_free(struct moves *moves) {
    free(moves->entries);
    *moves = (struct moves){ 0 };
}

// Whether an entry below a moved folder holds just what the folder brought there.
static bool was_carried(const struct change_entry *entry, const struct change_entry *folder) {
    const struct change_entry *origin = entry->origin;
    size_t old_length = strlen(folder->origin->path);
    return origin && !entry->before.mode && !origin->after.mode &&
           state_same_status(&origin->before, &entry->after) &&
           strncmp(origin->path, folder->origin->path, old_length) == 0 &&
           strcmp(origin->path + old_length, entry->path + strlen(folder->path)) == 0;
}

static bool is_void(const struct change_entry *entry) {
    return !entry->before.mode && !entry->after.mode;
}

static bool was_moved_whole(const struct manifest *sorted, const struct change_entry *folder) {
    size_t first, end, carried = 0, held = 0;
    manifest_find_below(sorted, folder->path, &first, &end);
    for (size_t i = first; i < end; i++) {
        if (!is_void(sorted->entries[i]) && !was_carried(sorted->entries[i], folder))
            return false;
        carried += !is_void(sorted->entries[i]);
    }
    manifest_find_below(sorted, folder->origin->path, &first, &end);
    for (size_t i = first; i < end; i++)
        held += !is_void(sorted->entries[i]);
    return held == carried;
}

static void forget_below(const struct manifest *sorted, const char *folder) {
    size_t first, end;
    manifest_find_below(sorted, folder, &first, &end);
    for (size_t i = first; i < end; i++) {
        struct change_entry *entry = sorted->entries[i];
        entry->before = entry->after = (struct file_state){ .offset = -1 };
        entry->origin = NULL;
        entry->is_moving = false;
        entry->is_unchanged = true;
    }
}

void moves_settle(struct manifest *sorted) {
    for (size_t i = 0; i < sorted->count; i++) {
        struct change_entry *entry = sorted->entries[i], *origin = entry->origin;
        if (!origin)
            continue;
        origin->is_moving = false;
        if (S_ISDIR(entry->after.mode) && !was_moved_whole(sorted, entry)) {
            entry->origin = NULL;
            continue;
        }
        origin->moved_to = wire_copy((struct wire_view){ entry->path, strlen(entry->path) });
        entry->is_unchanged = origin->is_unchanged = false;
        if (S_ISDIR(entry->after.mode)) {
            forget_below(sorted, entry->path);
            forget_below(sorted, origin->path);
        }
    }
}
