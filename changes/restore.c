#include "changes/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "changes/conflict.h"
#include "changes/state.h"
#include "files/descriptor.h"
#include "files/lock.h"
#include "files/replace.h"

static bool lacks_copy(const struct change_entry *entry) {
    return (entry_needs_copy(entry) && entry->before.offset < 0) || S_ISCHR(entry->before.mode) ||
           S_ISBLK(entry->before.mode);
}

static void drop_draft(int folder) {
    int cause = errno;
    if (unlinkat(folder, RESTORE_DRAFT, 0) < 0 && errno == EISDIR)
        unlinkat(folder, RESTORE_DRAFT, AT_REMOVEDIR);
    errno = cause;
}

static int remove_created(const struct restore_request *request, const struct change_entry *entry,
                          struct place *place) {
    bool is_folder = place_is(place, S_IFDIR);
    if (place->file < 0 || (entry->before.mode && is_folder == S_ISDIR(entry->before.mode)) ||
        lacks_copy(entry))
        return 0;
    if (request->keeps_files && place_is(place, S_IFREG))
        return 0;
    if (journal_note(request->journal, place, TOUCH_NAME) < 0)
        return -1;
    if (is_folder)
        drop_draft(place->file);
    // Even by force, a folder that holds someone else's file stays.
    return unlinkat(place->folder, place->name, is_folder ? AT_REMOVEDIR : 0) < 0 &&
                   errno != ENOTEMPTY
               ? -1
               : 0;
}

static int set_status(const struct place *place, const struct file_state *wanted) {
    const struct stat *now = &place->status;
    bool is_owned = now->st_uid == wanted->uid && now->st_gid == wanted->gid;
    if (!is_owned && fchownat(place->file, "", wanted->uid, wanted->gid, AT_EMPTY_PATH) < 0)
        return -1;
    return S_ISLNK(wanted->mode) || (is_owned && now->st_mode == wanted->mode)
               ? 0
               : chmod(place_alias(place).path, wanted->mode & 07777);
}

static int make_draft(const struct file_state *wanted, int data, int folder) {
    char target[PATH_MAX] = "";
    if (S_ISDIR(wanted->mode))
        return mkdirat(folder, RESTORE_DRAFT, 0700);
    if (S_ISFIFO(wanted->mode))
        return mkfifoat(folder, RESTORE_DRAFT, 0600);
    if (S_ISLNK(wanted->mode))
        return pread(data, target, (size_t)wanted->size, wanted->offset) < 0
                   ? -1
                   : symlinkat(target, folder, RESTORE_DRAFT);
    auto_fd fd = openat(folder, RESTORE_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : state_write_copy(wanted, data, fd);
}

// Through the one write path, which takes room first and puts the old bytes back after a failure.
static int write_in_place(const struct file_state *wanted, int data, struct place *place) {
    size_t length = (size_t)(wanted->offset + wanted->size) + 1;
    char *copies = mmap(NULL, length, PROT_READ, MAP_PRIVATE, data, 0);
    struct problem problem;
    if (copies == MAP_FAILED)
        return -1;
    int result =
        replace_file(place,
                     &(struct replacement){ { copies + wanted->offset, (size_t)wanted->size },
                                            .is_in_place = true },
                     &problem);
    munmap(copies, length);
    errno = result < 0 ? problem.cause : 0;
    return result < 0 || place_refresh(place) < 0 ? -1 : set_status(place, wanted);
}

// The draft is whole, with its owner and mode, before it takes the name.
static int replace_by_draft(const struct file_state *wanted, int data, const struct place *place) {
    struct place draft = { place->folder, -1, RESTORE_DRAFT };
    drop_draft(place->folder);
    int result = make_draft(wanted, data, place->folder) < 0 || place_refresh(&draft) < 0 ||
                         set_status(&draft, wanted) < 0
                     ? -1
                     : 0;
    if (result == 0 && S_ISREG(wanted->mode) && place->file >= 0) {
        auto_fd fd = place_open(&draft, O_RDONLY);
        result = fd < 0 ? 0 : fdatasync(fd);
    }
    descriptor_close(&draft.file);
    if (result == 0 && renameat(place->folder, RESTORE_DRAFT, place->folder, place->name) == 0)
        return 0;
    drop_draft(place->folder);
    return -1;
}

static bool has_old_content(const struct change_entry *entry, const struct place *place) {
    struct file_state now = state_of(place);
    // Its owner and mode must not be set on a file that has merely been linked here.
    if (place->file >= 0 && !place_is(place, S_IFDIR) && place->status.st_nlink > 1 &&
        !entry->kept_inode && (entry->before.offset >= 0 || S_ISFIFO(entry->before.mode)))
        return false;
    return (!entry->before.proof || now.size == entry->before.size) &&
           state_prove(&now, place, entry->before.proof, -1) == 0 &&
           state_same_content(&now, &entry->before);
}

static int put_back(const struct restore_request *request, const struct change_entry *entry,
                    struct place *place) {
    const struct file_state *wanted = &entry->before;
    struct file_state now = state_of(place);
    if (has_old_content(entry, place)) {
        if (state_same_status(&now, wanted))
            return 0;
        return journal_note(request->journal, place, TOUCH_STATUS) < 0 ? -1
                                                                       : set_status(place, wanted);
    }
    if ((state_has_content(wanted) && wanted->offset < 0) || lacks_copy(entry) ||
        (request->keeps_files && (place_is(place, S_IFREG) || place_is(place, S_IFDIR))))
        return 0;
    bool is_file = place_is(place, S_IFREG) && S_ISREG(wanted->mode);
    if (journal_note(request->journal, place, TOUCH_NAME) < 0)
        return -1;
    bool must_stay = is_file && (entry->is_in_place || place_is_mount(place));
    // What was written in place is restored so, for whoever holds it open, and for its access list.
    if (is_file && !must_stay && entry->kept_inode && place->status.st_nlink == 1 &&
        write_in_place(wanted, request->data, place) == 0)
        return 0;
    if (!must_stay && replace_by_draft(wanted, request->data, place) == 0)
        return 0;
    // Its folder may be one that we cannot change.
    bool cannot_rename = must_stay || errno == EACCES || errno == EPERM || errno == EROFS;
    return is_file && cannot_rename ? write_in_place(wanted, request->data, place) : -1;
}

static int restore_first_name(const struct restore_request *request,
                              const struct change_entry *entry, struct place *place) {
    return !entry->before.mode || entry->twin ? 0 : put_back(request, entry, place);
}

static int restore_other_name(const struct restore_request *request,
                              const struct change_entry *entry, struct place *place) {
    if (!entry->twin || !entry->before.mode)
        return 0;
    struct change_entry first = { entry->twin, entry->root_length, entry->before,
                                  .kept_inode = true };
    auto_finder finder = FINDER_NONE;
    auto_place twin = PLACE_NONE;
    bool is_there = strncmp(entry->twin, entry->path, entry->root_length) == 0 &&
                    finder_find(&finder, &first, &twin);
    struct file_state now = state_of(&twin);
    if (!is_there || request->keeps_files || !state_same_status(&now, &entry->before) ||
        !has_old_content(&first, &twin))
        return put_back(request, entry, place);
    if (place->file >= 0 && place->status.st_ino == twin.status.st_ino)
        return 0;
    if (journal_note(request->journal, &twin, TOUCH_NAME) < 0 ||
        journal_note(request->journal, place, TOUCH_NAME) < 0)
        return -1;
    drop_draft(place->folder);
    if (linkat(twin.folder, twin.name, place->folder, RESTORE_DRAFT, 0) == 0 &&
        renameat(place->folder, RESTORE_DRAFT, place->folder, place->name) == 0)
        return 0;
    return put_back(request, entry, place);
}

typedef int restore_step(const struct restore_request *request, const struct change_entry *entry,
                         struct place *place);

static int run_step(const struct restore_request *request, restore_step *step, bool is_backwards,
                    struct problem *problem) {
    const struct manifest *change = request->change;
    auto_finder finder = FINDER_NONE;
    for (size_t i = 0; i < change->count; i++) {
        const struct change_entry *entry =
            change->entries[is_backwards ? change->count - 1 - i : i];
        auto_place place = PLACE_NONE;
        auto_lock lock = LOCK_NONE;
        // With no folder there is nothing to remove, and only a forced undo has something to put
        // back.
        if (!finder_find(&finder, entry, &place) && (is_backwards || !entry->before.mode))
            continue;
        struct place_request afresh = { entry->path, entry->root_length, "restore",
                                        .makes_folders = true };
        if (place.folder < 0 && place_resolve(&place, &afresh, problem) < 0)
            return -1;
        if (lock_place(&lock, &place) < 0 || step(request, entry, &place) < 0)
            return problem_from_errno(problem, "restore", entry->path);
    }
    return 0;
}

static int check_copies(const struct restore_request *request, struct problem *problem) {
    for (size_t i = 0; i < request->change->count; i++) {
        const struct change_entry *entry = request->change->entries[i];
        if (entry->before.offset >= 0
                ? !state_is_copied(&entry->before, request->data)
                : lacks_copy(entry) && !request->is_forced && state_has_content(&entry->before))
            return problem_set(problem, PROBLEM_FAILED,
                               "the copy of %.250s is missing or damaged, so nothing was undone",
                               entry->path);
    }
    return 0;
}

// What has no copy may only have been renamed, and then its new name is all that is left of it.
static bool may_hold_only_copy(const struct manifest *change) {
    for (size_t i = 0; i < change->count; i++)
        if (lacks_copy(change->entries[i]))
            return true;
    return change->gap && change->gap != GAP_INTERRUPTED && change->gap != GAP_OTHER_NAMES;
}

static int note_only(const struct restore_request *request, const struct change_entry *entry,
                     struct place *place) {
    return journal_note(request->journal, place,
                        entry->before.proof || !entry->before.mode ? TOUCH_NAME : TOUCH_STATUS);
}

int restore_run(struct restore_request *request, struct problem *problem) {
    request->keeps_files = may_hold_only_copy(request->change);
    if (check_copies(request, problem) < 0 ||
        (!request->is_forced && conflict_check(request->change, problem) < 0))
        return -1;
    // If it must be recorded and cannot be, it must not stop halfway.
    if (request->journal->is_required && run_step(request, note_only, true, problem) < 0)
        return -1;
    if (run_step(request, remove_created, true, problem) < 0 ||
        run_step(request, restore_first_name, false, problem) < 0)
        return -1;
    return run_step(request, restore_other_name, false, problem);
}
