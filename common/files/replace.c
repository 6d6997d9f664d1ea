#include "common/files/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/files/attributes.h"
#include "common/files/pins.h"
#include "common/wire/gap.h"

#define ACCESS_LIST "system.posix_acl_access"

// Of a file that is written in place, this much can be put back after a failure.
enum { MAX_SAVED = WIRE_MAX_EDITED };

struct hidden_name replace_hidden_name(void) {
    struct hidden_name name;
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        abort();
    snprintf(name.text, sizeof name.text, ".sidebox-%016" PRIx64, number);
    return name;
}

static mode_t mode_for(const struct place *place, const struct replacement *replacement) {
    return place_is(place, S_IFREG) && !replacement->forces_mode ? place->status.st_mode & 07777
                                                                 : replacement->mode;
}

// Something new may stay ours, but a file that exists must not change hands.
static int give_owner(int fd, const struct place *place) {
    bool exists = place_is(place, S_IFREG);
    struct stat like;
    if (fstat(exists ? place->file : place->folder, &like) < 0)
        return -1;
    return fchownat(fd, "", like.st_uid, like.st_gid, AT_EMPTY_PATH) < 0 && exists ? -1 : 0;
}

// A new file inherits its folder's default access list. One that takes another's place gets that
// one's attributes instead. A write or a change of owner would drop its capabilities again.
static int give_attributes(int fd, const struct place *place) {
    auto_wire attributes = { 0 };
    if (!place_is(place, S_IFREG))
        return 0;
    return attributes_read(place, &attributes) < 0
               ? -1
               : attributes_write(&(struct place){ .file = fd, .status.st_mode = S_IFREG },
                                  wire_written(&attributes));
}

// Commands and the app take no lock, so this is all that shows their writes.
static int check_unchanged(const struct place *place, const struct replacement *replacement) {
    const struct stat *read = &place->status;
    struct stat now;
    if (!replacement->is_edit ||
        (fstatat(place->folder, place->name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
         now.st_ino == read->st_ino && now.st_size == read->st_size &&
         now.st_mtim.tv_sec == read->st_mtim.tv_sec &&
         now.st_mtim.tv_nsec == read->st_mtim.tv_nsec))
        return 0;
    errno = ESTALE;
    return -1;
}

static int discard(const struct place *place, const char *name) {
    int cause = errno;
    unlinkat(place->folder, name, 0);
    errno = cause;
    return -1;
}

static int move_draft(const struct place *place, const struct replacement *replacement) {
    const struct place *draft = replacement->draft;
    // With two names, it would carry this file's owner and mode to the other one.
    errno = EXDEV;
    if (draft->status.st_nlink > 1 && place->file >= 0)
        return -1;
    if (give_owner(draft->file, place) < 0 || give_attributes(draft->file, place) < 0 ||
        chmod(place_alias(draft).path, mode_for(place, replacement)) < 0)
        return -1;
    return renameat(draft->folder, draft->name, place->folder, place->name);
}

static int write_beside(const struct place *place, const struct replacement *replacement) {
    struct hidden_name name = replace_hidden_name();
    auto_fd fd = openat(place->folder, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (give_owner(fd, place) < 0 ||
        descriptor_write(fd, replacement->content.data, replacement->content.length) < 0 ||
        give_attributes(fd, place) < 0 || fchmod(fd, mode_for(place, replacement)) < 0 ||
        fsync(fd) < 0 || check_unchanged(place, replacement) < 0 ||
        renameat(place->folder, name.text, place->folder, place->name) < 0)
        return discard(place, name.text);
    auto_fd folder = openat(place->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
    return 0;
}

static int write_at(int fd, const char *data, size_t from, size_t to) {
    return lseek(fd, (off_t)from, SEEK_SET) < 0 ? -1 : descriptor_write(fd, data + from, to - from);
}

// Where there is no fallocate, as on 9p, a hole gets its room by being written with what it holds.
static int reserve(int fd, size_t length, size_t existing) {
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) == 0 || !length)
        return 0;
    if (errno == ENOSPC || errno == EDQUOT)
        return -1;
    static char piece[1 << 18];
    for (size_t at = MAX_SAVED; at < existing; at += sizeof piece) {
        ssize_t got = pread(fd, piece, sizeof piece, (off_t)at);
        if (got < 0 || pwrite(fd, piece, (size_t)got, (off_t)at) < 0)
            return -1;
    }
    return 0;
}

// Room is taken and the file grows first, so that a full disk is met while the old bytes are
// still whole.
static int write_in_place(const struct place *place, const struct replacement *replacement) {
    struct wire_view content = replacement->content;
    size_t old_size = (size_t)place->status.st_size;
    size_t shared = old_size < content.length ? old_size : content.length;
    size_t kept = shared < MAX_SAVED ? shared : MAX_SAVED;
    mode_t mode = mode_for(place, replacement);
    auto_wire saved = { 0 };
    auto_fd fd = place_open(place, O_RDWR);
    if (fd < 0 || pread(fd, wire_extend(&saved, kept), kept, 0) < 0 ||
        check_unchanged(place, replacement) < 0)
        return -1;
    if (reserve(fd, content.length, shared) == 0 &&
        write_at(fd, content.data, shared, content.length) == 0 &&
        write_at(fd, content.data, 0, shared) == 0 &&
        (mode == (place->status.st_mode & 07777) || fchmod(fd, mode) == 0) &&
        ftruncate(fd, (off_t)content.length) == 0)
        return fsync(fd);
    int cause = errno;
    (void)!ftruncate(fd, (off_t)old_size);
    write_at(fd, saved.data, 0, kept);
    errno = cause;
    return -1;
}

// A rename would part the file from its other names, and from whatever has it mounted.
static bool must_stay(const struct place *place, const struct replacement *replacement) {
    return place_is(place, S_IFREG) && !replacement->is_atomic &&
           (replacement->is_in_place || place->status.st_nlink > 1 || pins_hold(place) ||
            place_is_mount(place) || getxattr(place_alias(place).path, ACCESS_LIST, NULL, 0) > 0);
}

static int store_content(const struct place *place, const struct replacement *replacement) {
    if (must_stay(place, replacement))
        return write_in_place(place, replacement);
    if (write_beside(place, replacement) == 0)
        return 0;
    // EBUSY is a file that is a mount of its own; the others are a folder that we may not change.
    bool cannot_rename =
        errno == EBUSY || errno == EXDEV || errno == EACCES || errno == EPERM || errno == EROFS;
    return cannot_rename && place_is(place, S_IFREG) && !replacement->is_atomic
               ? write_in_place(place, replacement)
               : -1;
}

// The bytes there are zeros already, so a failure costs only room.
static void copy_holes(int draft, off_t size, const struct place *place) {
    off_t hole = lseek(draft, 0, SEEK_HOLE);
    auto_fd fd = hole >= 0 && hole < size ? openat(place->folder, place->name,
                                                   O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                                          : -1;
    while (fd >= 0 && hole >= 0 && hole < size) {
        off_t data = lseek(draft, hole, SEEK_DATA);
        data = data < 0 ? size : data;
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, hole, data - hole);
        hole = lseek(draft, data, SEEK_HOLE);
    }
}

static int store_draft(const struct place *place, const struct replacement *replacement) {
    if (!must_stay(place, replacement) && move_draft(place, replacement) == 0)
        return 0;
    struct replacement copy = *replacement;
    size_t size = (size_t)replacement->draft->status.st_size;
    auto_fd fd = place_open(replacement->draft, O_RDONLY);
    void *bytes = fd < 0 ? MAP_FAILED : mmap(NULL, size + 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return -1;
    copy.content = (struct wire_view){ bytes, size };
    int result = store_content(place, &copy);
    munmap(bytes, size + 1);
    if (result == 0)
        copy_holes(fd, (off_t)size, place);
    return result;
}

bool replace_is_possible(const struct place *place) {
    if (access(place_alias(place).path, W_OK) == 0)
        return true;
    // Our own file can be renamed over, even if its mode says read-only.
    bool is_ours = errno == EACCES && place->status.st_uid == geteuid() &&
                   !must_stay(place, &(struct replacement){ 0 });
    errno = errno == EROFS ? EROFS : EACCES;
    return is_ours && faccessat(place->folder, ".", W_OK, 0) == 0;
}

int replace_file(const struct place *place, const struct replacement *replacement,
                 struct problem *problem) {
    bool may_write = !place_is(place, S_IFREG) || replacement->is_atomic || replacement->draft ||
                     replace_is_possible(place);
    if (may_write && place_announce_write(place) == 0 &&
        (replacement->draft ? store_draft : store_content)(place, replacement) == 0)
        return 0;
    if (errno == ESTALE)
        return problem_set(problem, PROBLEM_FAILED,
                           "something else wrote %.250s meanwhile, so it was left as it is; try "
                           "again",
                           place->path);
    return problem_from_errno(problem, "write", place->path);
}

static int store_special(const struct place *place, const char *target, mode_t mode) {
    errno = EBUSY;
    if (place_is_mount(place))
        return -1;
    struct hidden_name name = replace_hidden_name();
    if ((target ? symlinkat(target, place->folder, name.text)
                : mkfifoat(place->folder, name.text, mode)) < 0)
        return -1;
    auto_fd made = openat(place->folder, name.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    give_owner(made, place);
    return renameat(place->folder, name.text, place->folder, place->name) < 0
               ? discard(place, name.text)
               : 0;
}

int replace_special(const struct place *place, const char *target, mode_t mode,
                    struct problem *problem) {
    if (pins_hold(place))
        return problem_set(problem, PROBLEM_FORBIDDEN, "%.250s was left as it is, since %s",
                           place->path, gap_explain(GAP_PINNED));
    return place_announce_write(place) < 0 || store_special(place, target, mode) < 0
               ? problem_from_errno(problem, "write", place->path)
               : 0;
}
