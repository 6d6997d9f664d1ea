#include "changes/conflict.h"

#include <stdio.h>

#include "changes/state.h"

static int refuse(const char *path, const char *why, struct problem *problem) {
    return problem_set(problem, PROBLEM_CONFLICT, "%.250s %s, so nothing was undone", path, why);
}

static bool has_content_of(const struct place *place, const struct file_state *expected) {
    struct file_state now = state_of(place);
    if (expected->proof && now.size != expected->size)
        return false;
    return state_prove(&now, place, expected->proof, -1) == 0 && state_same_content(&now, expected);
}

// An undo sets the owner and then the mode, and the kernel drops the set-ID bits in between.
static bool has_known_status(const struct file_state *now, const struct change_entry *entry) {
    const struct file_state *before = entry->before.mode ? &entry->before : &entry->after;
    const struct file_state *after = entry->after.mode ? &entry->after : before;
    if (state_same_status(now, before) || state_same_status(now, after))
        return true;
    return now->uid == before->uid && now->gid == before->gid &&
           (now->mode | S_ISUID | S_ISGID) == (after->mode | S_ISUID | S_ISGID);
}

static int check_child(struct place *child, void *context, struct problem *problem) {
    if (manifest_find(context, child->path) || place_is(child, S_IFSOCK) ||
        strcmp(child->name, RESTORE_DRAFT) == 0)
        return 0;
    return refuse(child->path, "has since been put in a folder that the change made", problem);
}

static bool will_have_folder(const struct manifest *change, const struct change_entry *entry) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)(strrchr(entry->path, '/') - entry->path),
             entry->path);
    const struct change_entry *folder = manifest_find(change, path);
    return folder && S_ISDIR(folder->before.mode);
}

static int check_entry(const struct manifest *change, const struct change_entry *entry,
                       struct finder *finder, struct problem *problem) {
    auto_place place = PLACE_NONE;
    if (!finder_find(finder, entry, &place) && entry->before.mode &&
        !will_have_folder(change, entry))
        return refuse(entry->path, "has lost its folder since the change", problem);
    struct file_state now = state_of(&place);
    // A folder and a file cannot replace each other in one step.
    bool is_between = !now.mode && S_ISDIR(entry->before.mode) != S_ISDIR(entry->after.mode);
    if (!is_between && !has_content_of(&place, &entry->after) &&
        !has_content_of(&place, &entry->before))
        return refuse(entry->path,
                      now.mode ? "has been written since the change"
                               : "has been removed since the change",
                      problem);
    if (now.mode && !has_known_status(&now, entry))
        return refuse(entry->path, "has had its owner or mode changed since", problem);
    return S_ISDIR(now.mode) && !S_ISDIR(entry->before.mode)
               ? place_each_child(&place, check_child, (void *)change, problem)
               : 0;
}

int conflict_check(const struct manifest *change, struct problem *problem) {
    auto_finder finder = FINDER_NONE;
    for (size_t i = 0; i < change->count; i++)
        if (check_entry(change, change->entries[i], &finder, problem) < 0)
            return -1;
    return 0;
}
