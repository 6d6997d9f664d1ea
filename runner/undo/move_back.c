#include "runner/undo/move_back.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "runner/journal/state.h"

static bool find_path(const struct change_entry *entry, const char *path, struct place *place) {
    auto_finder finder = FINDER_NONE;
    struct change_entry wanted = { (char *)path, entry->root_length };
    return strncmp(path, entry->path, entry->root_length) == 0 &&
           finder_find(&finder, &wanted, place);
}

// In the innermost folder that holds both paths. That was there before and after the change.
static bool find_aside(const struct change_entry *entry, struct place *place) {
    char path[PATH_MAX];
    size_t folder = 0;
    for (size_t i = 0; entry->path[i] && entry->path[i] == entry->moved_to[i]; i++)
        folder = entry->path[i] == '/' ? i : folder;
    return snprintf(path, sizeof path, "%.*s/" UNDOING_DRAFT "-%" PRIx64, (int)folder, entry->path,
                    entry->was.inode) < PATH_MAX &&
           find_path(entry, path, place);
}

// The number of a removed inode is soon given to a new file.
static bool is_the_file(const struct undoing *undoing, const struct change_entry *entry,
                        const struct place *place) {
    return place_is(place, entry->before.mode & S_IFMT) &&
           place->status.st_ino == entry->was.inode &&
           place_created_us(place) <= undoing->request.change->time_us;
}

// The undo of a later change, or a restored backup, makes a file anew.
static bool is_a_copy(const struct change_entry *entry, const struct place *place) {
    return place_is(place, entry->before.mode & S_IFMT) && entry->likeness &&
           state_likeness(place) == entry->likeness;
}

static int locate(const struct undoing *undoing, const struct change_entry *entry) {
    auto_place home = PLACE_NONE;
    auto_place target = PLACE_NONE;
    if (find_aside(entry, &home) && home.file >= 0)
        return MOVED_ASIDE;
    bool has_home = find_path(entry, entry->path, &home),
         has_target = find_path(entry, entry->moved_to, &target);
    if (has_home && is_the_file(undoing, entry, &home))
        return MOVED_HOME;
    // With force, it is whatever the app has saved under that name.
    if (has_target &&
        (is_the_file(undoing, entry, &target) || is_a_copy(entry, &target) ||
         (undoing->request.is_forced && place_is(&target, entry->before.mode & S_IFMT))))
        return MOVED_AT_TARGET;
    return has_home && is_a_copy(entry, &home) ? MOVED_HOME : MOVED_MISSING;
}

void move_back_locate(struct undoing *undoing) {
    for (size_t i = 0; i < undoing->request.change->count; i++) {
        const struct change_entry *entry = undoing->request.change->entries[i];
        if (entry->moved_to)
            undoing_progress(undoing, entry)->moved = locate(undoing, entry);
    }
}

int move_back_rename(struct undoing *undoing, const struct place *from, const struct place *to) {
    struct journal *journal = undoing->request.journal;
    if (journal_note_move(journal, from, to) < 0)
        journal_admit_gap(journal, journal->refusal.gap);
    return renameat(from->folder, from->name, to->folder, to->name);
}

int move_back_begin(struct undoing *undoing, const struct change_entry *entry) {
    struct progress *progress = undoing_progress(undoing, entry);
    auto_place from = PLACE_NONE;
    auto_place to = PLACE_NONE;
    if (!entry->moved_to || progress->moved != MOVED_AT_TARGET)
        return 0;
    bool is_free = find_path(entry, entry->path, &to) && to.file < 0;
    errno = ENOENT;
    if (!find_path(entry, entry->moved_to, &from) || (!is_free && !find_aside(entry, &to)) ||
        move_back_rename(undoing, &from, &to) < 0)
        return -1;
    progress->moved = is_free ? MOVED_HOME : MOVED_ASIDE;
    progress->is_restored = true;
    const struct change_entry *target = manifest_find(undoing->request.change, entry->moved_to);
    undoing_progress(undoing, target)->checked = (struct signature){ 0 };
    return 0;
}

int move_back_end(struct undoing *undoing, const struct change_entry *entry, struct place *place) {
    auto_place aside = PLACE_NONE;
    errno = ENOENT;
    if (!find_aside(entry, &aside) || move_back_rename(undoing, &aside, place) < 0)
        return -1;
    undoing_progress(undoing, entry)->moved = MOVED_HOME;
    undoing_progress(undoing, entry)->is_restored = true;
    return place_refresh(place);
}
