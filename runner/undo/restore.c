#include "runner/undo/restore.h"

#include <stdio.h>

#include "common/files/lock.h"
#include "common/files/pins.h"
#include "common/wire/gap.h"
#include "runner/journal/state.h"
#include "runner/undo/conflict.h"
#include "runner/undo/move_back.h"
#include "runner/undo/put_back.h"

static int run_step(struct undoing *undoing, put_back_step *step, bool is_backwards,
                    struct problem *problem) {
    const struct manifest *change = undoing->request.change;
    auto_finder finder = FINDER_NONE;
    for (size_t i = 0; i < change->count; i++) {
        const struct change_entry *entry =
            change->entries[is_backwards ? change->count - 1 - i : i];
        auto_place place = PLACE_NONE;
        auto_lock lock = LOCK_NONE;
        // With no folder there is nothing to remove, and only a forced undo has something to put
        // back.
        if (undoing_progress(undoing, entry)->is_left_alone ||
            (!finder_find(&finder, entry, &place) && (is_backwards || !entry->before.mode)))
            continue;
        struct place_request afresh = { entry->path, entry->root_length, "restore",
                                        .makes_folders = true };
        if (place.folder < 0 && place_resolve(&place, &afresh, problem) < 0)
            return -1;
        if (lock_place(&lock, &place) < 0 || step(undoing, entry, &place) < 0)
            return problem_from_errno(problem, "restore", entry->path);
    }
    return 0;
}

static int take_moved_files(struct undoing *undoing, struct problem *problem) {
    const struct manifest *change = undoing->request.change;
    for (size_t i = 0; i < change->count; i++)
        if (move_back_begin(undoing, change->entries[i]) < 0)
            return problem_from_errno(problem, "restore", change->entries[i]->path);
    return 0;
}

static int check_copies(const struct restore_request *request, struct problem *problem) {
    for (size_t i = 0; i < request->change->count; i++) {
        const struct change_entry *entry = request->change->entries[i];
        if (entry->before.offset >= 0 ? !state_is_copied(&entry->before, request->data)
                                      : undoing_lacks_copy(entry) && !request->is_forced &&
                                            state_has_content(&entry->before))
            return problem_set(problem, PROBLEM_FAILED,
                               "the copy of %.250s is missing or damaged, so nothing was undone",
                               entry->path);
    }
    return 0;
}

// A job can forge a change, and so have an undo do what the job itself may not.
static int check_pins(const struct manifest *change, struct problem *problem) {
    for (size_t i = 0; i < change->count; i++) {
        const struct change_entry *entry = change->entries[i];
        struct place named;
        snprintf(named.path, sizeof named.path, "%s", entry->path);
        if ((entry->moved_to || entry->origin || S_ISLNK(entry->before.mode)) && pins_hold(&named))
            return problem_set(problem, PROBLEM_FORBIDDEN,
                               "nothing was undone: %.200s stays, since %s", entry->path,
                               gap_explain(GAP_PINNED));
    }
    return 0;
}

// What has no copy may only have been renamed, and then its new name is all that is left of it.
static bool may_hold_only_copy(const struct manifest *change) {
    for (size_t i = 0; i < change->count; i++)
        if (undoing_lacks_copy(change->entries[i]))
            return true;
    switch (change->gap) {
    case GAP_NONE:
    case GAP_INTERRUPTED:
    case GAP_UNFINISHED:
    case GAP_OTHER_NAMES:
    case GAP_IN_USE:
    case GAP_SHARED:
        return false;
    default:
        return true;
    }
}

static int restore_all(struct undoing *undoing, struct problem *problem) {
    move_back_locate(undoing);
    conflict_check_all(undoing);
    if (undoing->conflicts || undoing->request.is_dry)
        return 0;
    if (take_moved_files(undoing, problem) < 0 ||
        run_step(undoing, put_back_remove, true, problem) < 0 ||
        run_step(undoing, put_back_first_name, false, problem) < 0 ||
        run_step(undoing, put_back_other_name, false, problem) < 0)
        return -1;
    int64_t restored = 0;
    for (size_t i = 0; i < undoing->request.change->count; i++)
        restored += undoing->progress[i].is_restored && !undoing->progress[i].is_left_alone;
    wire_put_number(undoing->report, TAG_SIZE, restored);
    wire_put_number(undoing->report, TAG_PARTIAL, undoing->conflicts > 0);
    return 0;
}

int restore_run(const struct restore_request *request, struct wire_out *report,
                struct problem *problem) {
    const struct manifest *change = request->change;
    if (check_copies(request, problem) < 0 || check_pins(change, problem) < 0)
        return -1;
    struct undoing undoing = { *request, calloc(change->count + 1, sizeof(struct progress)), report,
                               may_hold_only_copy(change) };
    if (!undoing.progress)
        abort();
    for (size_t i = 0; i < change->count; i++)
        change->entries[i]->order = i;
    // Its refusals say which files cannot be copied. They do not end the undo.
    request->journal->is_required = true;
    journal_follow_writes(NULL);
    int result = restore_all(&undoing, problem);
    wire_put_number(report, TAG_CONFLICTS, (int64_t)undoing.conflicts);
    request->journal->refusal = (struct refusal){ 0 };
    free(undoing.progress);
    return result;
}
