#include "runner/undo/conflict.h"

#include <stdio.h>

#include "runner/journal/state.h"
#include "runner/journal/writers.h"

// An undo sets the owner, the attributes and then the mode, and may have stopped in between. The
// kernel drops the set-ID bits with the first.
static bool has_known_status(struct file_state now, const struct place *place,
                             const struct file_state *before, const struct file_state *after) {
    state_read_attributes(&now, place, NULL);
    if (state_same_status(&now, before) || state_same_status(&now, after))
        return true;
    bool has_known_attributes = !before->attributes || !after->attributes ||
                                now.attributes == before->attributes ||
                                now.attributes == after->attributes;
    return now.uid == before->uid && now.gid == before->gid && has_known_attributes &&
           (now.mode | S_ISUID | S_ISGID) == (after->mode | S_ISUID | S_ISGID);
}

struct folder_check {
    struct undoing *undoing;
    const struct change_entry *folder;
};

static int check_child(struct place *child, void *context, struct problem *problem) {
    const struct folder_check *check = context;
    if (!manifest_find(check->undoing->request.change, child->path) && !place_is(child, S_IFSOCK) &&
        strcmp(child->name, UNDOING_DRAFT) != 0)
        undoing_conflict(check->undoing, check->folder, child->path,
                         "has since been put in a folder that the change made");
    return 0;
}

static bool will_have_folder(const struct manifest *change, const struct change_entry *entry) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(strrchr(entry->path, '/') - entry->path),
             entry->path);
    const struct change_entry *folder = manifest_find(change, path);
    return folder && S_ISDIR(folder->before.mode);
}

// What a moved file holds does not matter, since it goes back with it.
static const char *check_moved(const struct undoing *undoing, const struct change_entry *entry,
                               const struct place *place) {
    bool is_home = entry->moved_to && undoing_progress(undoing, entry)->moved == MOVED_HOME;
    const struct change_entry *origin = is_home ? entry : entry->origin,
                              *target = manifest_find(undoing->request.change, origin->moved_to);
    return has_known_status(state_of(place), place, &origin->before, &target->after)
               ? NULL
               : "has had its owner or mode changed since";
}

// Lends why the path is in the way, or NULL.
static const char *check_state(const struct undoing *undoing, const struct change_entry *entry,
                               const struct place *place) {
    struct file_state now = state_of(place);
    if (entry->origin && undoing_progress(undoing, entry->origin)->moved == MOVED_MISSING)
        return now.mode ? "has been replaced since the change"
                        : "has been removed since the change";
    if (undoing_holds_moved(undoing, entry))
        return check_moved(undoing, entry, place);
    // A folder and a file cannot replace each other in one step, nor two moved files.
    if (!now.mode && (entry->origin || entry->moved_to ||
                      S_ISDIR(entry->before.mode) != S_ISDIR(entry->after.mode)))
        return NULL;
    if ((entry->origin || !state_matches(&entry->after, place)) &&
        (entry->moved_to || !state_matches(&entry->before, place)))
        return now.mode ? "has been written since the change" : "has been removed since the change";
    if (entry->is_shared && !state_matches(&entry->before, place))
        return "was also written by another process while the change was made";
    const struct file_state *before = entry->before.mode ? &entry->before : &entry->after;
    return !now.mode ||
                   has_known_status(now, place, before, entry->after.mode ? &entry->after : before)
               ? NULL
               : "has had its owner, mode or attributes changed since";
}

static bool would_cut_off_writer(const struct undoing *undoing, const struct change_entry *entry,
                                 const struct place *place) {
    return !undoing_holds_moved(undoing, entry) && !undoing_lacks_copy(entry) &&
           writers_have(place) && (entry->moved_to || !state_matches(&entry->before, place));
}

static void check_entry(struct undoing *undoing, const struct change_entry *entry,
                        struct finder *finder) {
    const struct manifest *change = undoing->request.change;
    auto_place place = PLACE_NONE;
    bool has_folder = finder_find(finder, entry, &place);
    undoing_progress(undoing, entry)->checked = signature_of(&place);
    const char *why = undoing->request.is_forced ? NULL
                      : !has_folder && entry->before.mode && !will_have_folder(change, entry)
                          ? "has lost its folder since the change"
                          : check_state(undoing, entry, &place);
    if (would_cut_off_writer(undoing, entry, &place))
        why = UNDOING_IS_OPEN;
    if (why)
        undoing_conflict(undoing, entry, entry->path, why);
    else if (!undoing->request.is_forced && place_is(&place, S_IFDIR) &&
             (!S_ISDIR(entry->before.mode) || entry->moved_to) &&
             !undoing_holds_moved(undoing, entry))
        place_each_child(&place, check_child, &(struct folder_check){ undoing, entry },
                         &(struct problem){ 0 });
}

void conflict_check_all(struct undoing *undoing) {
    auto_finder finder = FINDER_NONE;
    for (size_t i = 0; i < undoing->request.change->count; i++)
        check_entry(undoing, undoing->request.change->entries[i], &finder);
}

bool conflict_check_again(struct undoing *undoing, const struct change_entry *entry,
                          struct place *place) {
    place_refresh(place);
    struct signature now = signature_of(place);
    const char *why = writers_have(place) ? UNDOING_IS_OPEN : NULL;
    if (!undoing->request.is_forced &&
        memcmp(&now, &undoing_progress(undoing, entry)->checked, sizeof now) != 0)
        why = "was written while the undo ran";
    if (why)
        undoing_conflict(undoing, entry, entry->path, why);
    return !why;
}
