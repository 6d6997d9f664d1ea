#include "runner/undo/put_back.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/files/attributes.h"
#include "common/files/descriptor.h"
#include "common/files/pins.h"
#include "common/files/replace.h"
#include "runner/journal/state.h"
#include "runner/journal/writers.h"
#include "runner/undo/conflict.h"
#include "runner/undo/move_back.h"

static void drop_draft(int folder) {
    int cause = errno;
    if (unlinkat(folder, UNDOING_DRAFT, 0) < 0 && errno == EISDIR)
        unlinkat(folder, UNDOING_DRAFT, AT_REMOVEDIR);
    errno = cause;
}

// For a write that loses no content, and so goes ahead even if it cannot be recorded.
static void note(struct undoing *undoing, const struct place *place, enum touch touch) {
    struct journal *journal = undoing->request.journal;
    if (journal_note(journal, place, touch) < 0)
        journal_admit_gap(journal, journal->refusal.gap);
}

// Returns whether what is at the place may be destroyed, since a copy of it is kept.
static bool keep_copy(struct undoing *undoing, const struct change_entry *entry,
                      const struct place *place) {
    struct journal *journal = undoing->request.journal;
    bool is_recorded = journal_covers(journal, place->path);
    if (is_recorded && journal_note(journal, place, TOUCH_NAME) == 0)
        return true;
    // The change itself has a copy of a small file as it left it. With no recording that is enough.
    struct file_state now = state_of(place);
    if (state_has_content(&now) && !((!is_recorded || entry->after.offset >= 0) &&
                                     entry->after.proof && state_matches(&entry->after, place)))
        return false;
    if (is_recorded)
        journal_admit_gap(journal, journal->refusal.gap);
    return true;
}

static int set_aside(struct undoing *undoing, const struct change_entry *entry,
                     struct place *place) {
    char name[NAME_MAX + 1];
    struct place folder = { .file = place->folder };
    auto_place aside = PLACE_NONE;
    snprintf(name, sizeof name, "%.200s%s", place->name, replace_hidden_name().text);
    snprintf(folder.path, sizeof folder.path, "%.*s",
             (int)(strrchr(place->path, '/') - place->path), place->path);
    if (place_child(&aside, &folder, name) < 0 || move_back_rename(undoing, place, &aside) < 0)
        return -1;
    wire_put_text(undoing->report, TAG_SET_ASIDE, aside.path);
    undoing_progress(undoing, entry)->checked = (struct signature){ 0 };
    return place_refresh(place);
}

static bool is_bound(const struct place *place) {
    return place->file >= 0 && (pins_hold(place) || place_is_mount(place));
}

// Before the place is emptied or overwritten. Returns 1 if it must be left alone.
static int make_way(struct undoing *undoing, const struct change_entry *entry,
                    struct place *place) {
    if (!conflict_check_again(undoing, entry, place))
        return 1;
    if (keep_copy(undoing, entry, place))
        return !conflict_check_again(undoing, entry, place);
    if (!is_bound(place))
        return set_aside(undoing, entry, place);
    undoing_conflict(undoing, entry, entry->path,
                     "cannot be copied first, nor renamed, since it is bound");
    return 1;
}

static bool is_to_be_removed(const struct undoing *undoing, const struct change_entry *entry,
                             const struct place *place) {
    bool is_folder = place_is(place, S_IFDIR);
    if (place->file < 0 || undoing_lacks_copy(entry) || undoing_holds_moved(undoing, entry) ||
        (undoing->keeps_files && place_is(place, S_IFREG)) ||
        (entry->moved_to && undoing_progress(undoing, entry)->moved == MOVED_MISSING))
        return false;
    return !entry->before.mode || is_folder != S_ISDIR(entry->before.mode);
}

int put_back_remove(struct undoing *undoing, const struct change_entry *entry,
                    struct place *place) {
    bool is_folder = place_is(place, S_IFDIR);
    int way = is_to_be_removed(undoing, entry, place) ? make_way(undoing, entry, place) : 1;
    if (way)
        return way < 0 ? -1 : 0;
    if (is_folder)
        drop_draft(place->file);
    // Even by force, a folder that holds someone else's file stays.
    if (place->file >= 0 && unlinkat(place->folder, place->name, is_folder ? AT_REMOVEDIR : 0) < 0)
        return errno == ENOTEMPTY ? 0 : -1;
    *undoing_progress(undoing, entry) =
        (struct progress){ .is_restored = true, .moved = undoing_progress(undoing, entry)->moved };
    return 0;
}

static int set_status(const struct place *place, const struct change_entry *entry) {
    const struct file_state *wanted = &entry->before;
    const struct stat *now = &place->status;
    bool is_owned = now->st_uid == wanted->uid && now->st_gid == wanted->gid;
    if (!is_owned && fchownat(place->file, "", wanted->uid, wanted->gid, AT_EMPTY_PATH) < 0)
        return -1;
    if (wanted->attributes && attributes_write(place, wire_written(&entry->attributes)) < 0)
        return -1;
    struct stat given; // an access list changes the mode
    if (fstat(place->file, &given) < 0)
        return -1;
    return S_ISLNK(wanted->mode) || given.st_mode == wanted->mode
               ? 0
               : chmod(place_alias(place).path, wanted->mode & 07777);
}

static int restore_status(struct undoing *undoing, const struct change_entry *entry,
                          const struct place *place) {
    struct file_state now = state_of(place);
    if (entry->before.attributes)
        state_read_attributes(&now, place, NULL);
    if (state_same_status(&now, &entry->before))
        return 0;
    note(undoing, place, TOUCH_STATUS);
    undoing_progress(undoing, entry)->is_restored = true;
    return set_status(place, entry);
}

// Python, for one, takes a source of the same size and the same second for the one in its cache.
static void give_new_second(const struct place *file, struct signature undone) {
    struct stat status;
    if (undone.inode && fstat(file->file, &status) == 0 && status.st_mtim.tv_sec == undone.seconds)
        utimensat(AT_FDCWD, place_alias(file).path,
                  (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { undone.seconds + 1 } }, 0);
}

// Whoever had the removed file open has gone on writing it, so that is the one to bring back.
static int write_content(struct undoing *undoing, const struct change_entry *entry, int folder,
                         int out) {
    auto_fd removed = entry->had_writer ? writers_open_removed(folder, entry->was.inode) : -1;
    if (entry->had_writer)
        wire_put_text(undoing->report, TAG_REOPEN, entry->path);
    if (removed < 0)
        return state_write_copy(&entry->before, undoing->request.data, out);
    ssize_t sent;
    while ((sent = sendfile(out, removed, NULL, 1 << 30)) > 0)
        continue;
    return (int)sent;
}

static int make_draft(struct undoing *undoing, const struct change_entry *entry, int folder) {
    const struct file_state *wanted = &entry->before;
    char target[PATH_MAX] = "";
    if (S_ISDIR(wanted->mode))
        return mkdirat(folder, UNDOING_DRAFT, 0700);
    if (S_ISFIFO(wanted->mode))
        return mkfifoat(folder, UNDOING_DRAFT, 0600);
    if (S_ISLNK(wanted->mode))
        return pread(undoing->request.data, target, (size_t)wanted->size, wanted->offset) < 0
                   ? -1
                   : symlinkat(target, folder, UNDOING_DRAFT);
    auto_fd fd = openat(folder, UNDOING_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : write_content(undoing, entry, folder, fd);
}

// Through the one write path, which takes room first and puts the old bytes back after a failure.
static int write_in_place(const struct undoing *undoing, const struct change_entry *entry,
                          struct place *place) {
    const struct file_state *wanted = &entry->before;
    size_t length = (size_t)(wanted->offset + wanted->size) + 1;
    char *copies = mmap(NULL, length, PROT_READ, MAP_PRIVATE, undoing->request.data, 0);
    struct signature undone = signature_of(place);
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
    if (result < 0 || place_refresh(place) < 0)
        return -1;
    give_new_second(place, undone);
    return set_status(place, entry);
}

// The draft is whole, with its owner and mode, before it takes the name.
static int replace_by_draft(struct undoing *undoing, const struct change_entry *entry,
                            struct place *place) {
    struct place draft = { place->folder, -1, UNDOING_DRAFT };
    drop_draft(place->folder);
    int result = make_draft(undoing, entry, place->folder) < 0 || place_refresh(&draft) < 0 ||
                         set_status(&draft, entry) < 0
                     ? -1
                     : 0;
    if (result == 0 && S_ISREG(entry->before.mode) && place->file >= 0) {
        give_new_second(&draft, signature_of(place));
        auto_fd fd = place_open(&draft, O_RDONLY);
        result = fd < 0 ? 0 : fdatasync(fd);
    }
    descriptor_close(&draft.file);
    if (result == 0 && conflict_check_again(undoing, entry, place) &&
        (result = renameat(place->folder, UNDOING_DRAFT, place->folder, place->name)) == 0)
        return 0;
    drop_draft(place->folder);
    return result;
}

static bool has_old_content(const struct change_entry *entry, const struct place *place) {
    // Its owner and mode must not be set on a file that has merely been linked here.
    if (place->file >= 0 && !place_is(place, S_IFDIR) && place->status.st_nlink > 1 &&
        !entry->kept_inode && (entry->before.offset >= 0 || S_ISFIFO(entry->before.mode)))
        return false;
    return state_matches(&entry->before, place);
}

static int write_back(struct undoing *undoing, const struct change_entry *entry,
                      struct place *place) {
    bool is_file = place_is(place, S_IFREG) && S_ISREG(entry->before.mode);
    bool must_stay = is_file && is_bound(place);
    // What was written in place is restored so, for whoever reads it through an open descriptor.
    if (is_file && !must_stay && entry->kept_inode && place->status.st_nlink == 1 &&
        write_in_place(undoing, entry, place) == 0)
        return 0;
    // A failed write has put the bytes back, but not the time.
    place_refresh(place);
    if (entry->kept_inode)
        undoing_progress(undoing, entry)->checked = signature_of(place);
    if (!must_stay && replace_by_draft(undoing, entry, place) == 0)
        return 0;
    // Its folder may be one that we cannot change.
    bool cannot_rename = must_stay || errno == EACCES || errno == EPERM || errno == EROFS;
    return is_file && cannot_rename ? write_in_place(undoing, entry, place) : -1;
}

static int put_back(struct undoing *undoing, const struct change_entry *entry,
                    struct place *place) {
    if (has_old_content(entry, place))
        return restore_status(undoing, entry, place);
    if ((state_has_content(&entry->before) && entry->before.offset < 0) ||
        undoing_lacks_copy(entry) ||
        (undoing->keeps_files && (place_is(place, S_IFREG) || place_is(place, S_IFDIR))))
        return 0;
    int way = make_way(undoing, entry, place);
    if (way)
        return way < 0 ? -1 : 0;
    undoing_progress(undoing, entry)->is_restored = true;
    return write_back(undoing, entry, place);
}

static int bring_home(struct undoing *undoing, const struct change_entry *entry,
                      struct place *place) {
    if (undoing_progress(undoing, entry)->moved == MOVED_ASIDE) {
        int way = make_way(undoing, entry, place);
        if (way || move_back_end(undoing, entry, place) < 0)
            return way > 0 ? 0 : -1;
    }
    return undoing_progress(undoing, entry)->moved == MOVED_HOME
               ? restore_status(undoing, entry, place)
               : 0;
}

int put_back_first_name(struct undoing *undoing, const struct change_entry *entry,
                        struct place *place) {
    if (entry->moved_to)
        return bring_home(undoing, entry, place);
    return !entry->before.mode || entry->twin ? 0 : put_back(undoing, entry, place);
}

int put_back_other_name(struct undoing *undoing, const struct change_entry *entry,
                        struct place *place) {
    if (!entry->twin || !entry->before.mode || entry->moved_to)
        return 0;
    struct change_entry first = { entry->twin, entry->root_length, entry->before,
                                  .kept_inode = true };
    auto_finder finder = FINDER_NONE;
    auto_place twin = PLACE_NONE;
    bool is_there = strncmp(entry->twin, entry->path, entry->root_length) == 0 &&
                    finder_find(&finder, &first, &twin);
    struct file_state now = state_of(&twin);
    if (!is_there || undoing->keeps_files || is_bound(place) ||
        !state_same_status(&now, &entry->before) || !has_old_content(&first, &twin))
        return put_back(undoing, entry, place);
    if (place->file >= 0 && place->status.st_ino == twin.status.st_ino)
        return 0;
    int way = make_way(undoing, entry, place);
    if (way)
        return way < 0 ? -1 : 0;
    note(undoing, &twin, TOUCH_NAME);
    drop_draft(place->folder);
    undoing_progress(undoing, entry)->is_restored = true;
    if (linkat(twin.folder, twin.name, place->folder, UNDOING_DRAFT, 0) == 0 &&
        renameat(place->folder, UNDOING_DRAFT, place->folder, place->name) == 0)
        return 0;
    return put_back(undoing, entry, place);
}
