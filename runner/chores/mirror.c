#include "runner/chores/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "common/files/attributes.h"
#include "common/files/descriptor.h"

enum { PIECE = 32 << 20, LARGE = 1 << 20, HOT_SECONDS = 3, BLOCK = 512, MAX_SOURCES = 256 };

// One pass over one source.
struct pass {
    struct mirror *mirror;
    struct table at_rest, linked; // the second has the first copy of each file of several names
    int root;                     // the folder that holds the copy
    const char *root_name;
    int64_t size, checked_at;
};

// The folder of the copy that a walk is in.
struct level {
    struct pass *pass;
    int folder;
    bool is_new, is_touched;
    bool passes_attributes_on; // as a default access list does
};

static int check_limits(struct mirror *mirror) {
    struct problem *problem = mirror->walk.problem;
    if (mirror->deadline_ms && tree_now_ms() > mirror->deadline_ms)
        return problem_set(problem, PROBLEM_TIMED_OUT, "it took too long");
    return tree_tell(&mirror->walk);
}

// This shares extents where the file system can.
static ssize_t copy_piece(int from, int to, off_t at, size_t length) {
    off_t in = at, out = at;
    ssize_t copied = copy_file_range(from, &in, to, &out, length, 0);
    if (copied >= 0 || errno == ENOSPC || errno == EDQUOT)
        return copied;
    return lseek(to, at, SEEK_SET) < 0 ? -1 : sendfile(to, from, &in, length);
}

static int copy_range(struct mirror *mirror, int from, int to, off_t at, off_t end) {
    while (at < end) {
        size_t length = (size_t)MIN(end - at, PIECE);
        errno = ENOSPC;
        ssize_t copied = length >= LARGE && mirror->most && tree_room(to) < (int64_t)length
                             ? -1
                             : copy_piece(from, to, at, length);
        if (copied < 0)
            return tree_fail(&mirror->walk, "copy");
        mirror->walk.bytes += copied;
        at = copied ? at + copied : end;
        if (length >= LARGE && check_limits(mirror) < 0)
            return -1;
    }
    return 0;
}

int mirror_content(struct mirror *mirror, int from, int to, const struct stat *status) {
    if (status->st_blocks * BLOCK >= status->st_size)
        return copy_range(mirror, from, to, 0, status->st_size);
    for (off_t at = 0, end; at < status->st_size; at = end) {
        off_t data = lseek(from, at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        end = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
        end = end < 0 ? status->st_size : MIN(end, status->st_size);
        if (copy_range(mirror, from, to, data < 0 ? at : data, end) < 0)
            return -1;
    }
    return ftruncate(to, status->st_size) < 0 ? tree_fail(&mirror->walk, "copy") : 0;
}

static bool has_attributes(int fd) {
    return flistxattr(fd, NULL, 0) > 0;
}

// A change of owner drops set-ID bits and capabilities, so it comes first.
static int give_status(int from, int to, const struct stat *status, bool with_attributes) {
    auto_wire attributes = { 0 };
    if (fchown(to, status->st_uid, status->st_gid) < 0)
        return -1;
    if (with_attributes &&
        (attributes_read(&(struct place){ .file = from, .status = *status }, &attributes) < 0 ||
         attributes_write(&(struct place){ .file = to, .status = *status },
                          wire_written(&attributes)) < 0))
        return -1;
    return fchmod(to, status->st_mode & 07777) < 0
               ? -1
               : futimens(to, (struct timespec[]){ status->st_atim, status->st_mtim });
}

int mirror_status(int from, int to, const struct stat *status) {
    return give_status(from, to, status, true);
}

// A write within the same tick of the file system's clock would leave the times as they are.
static bool has_rested(const struct stat *status, int64_t least_ms) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age_ms = (now.tv_sec - status->st_ctim.tv_sec) * 1000 +
                     (now.tv_nsec - status->st_ctim.tv_nsec) / 1000000;
    return age_ms > MAX(least_ms, status->st_ctim.tv_nsec ? 30 : 2000);
}

// A page that is mapped and dirty takes more writes without a new time, until it is written out.
static bool settle_mapped_writes(int fd) {
    if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        return fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
    return fcntl(fd, F_GET_SEALS) < 0 && fdatasync(fd) == 0; // only memory has seals
}

static uint64_t fingerprint(const struct walk *walk, const struct stat *status) {
    int64_t facts[] = { (int64_t)status->st_ino, status->st_size,        status->st_ctim.tv_sec,
                        status->st_ctim.tv_nsec, status->st_mtim.tv_sec, status->st_mtim.tv_nsec };
    return table_hash(table_hash(TABLE_FIRST_HASH, walk->path, strlen(walk->path)), facts,
                      sizeof facts);
}

// Only in a live pass may an entry vanish, or turn into something else.
static int fail_to_read(struct pass *pass) {
    bool has_changed =
        errno == ENOENT || errno == ELOOP || errno == ENOTDIR || errno == EINVAL || errno == EAGAIN;
    return pass->mirror->is_live && has_changed ? 0 : tree_fail(&pass->mirror->walk, "read");
}

// These three return 1 if the copy is sure to be good for as long as the source's times stay.
static int copy_file(struct level *level, int folder, const char *name, const char *copy,
                     const struct stat *status) {
    struct mirror *mirror = level->pass->mirror;
    struct stat opened;
    auto_fd from = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (from < 0 || fstat(from, &opened) < 0 || (errno = ENOENT, opened.st_ino != status->st_ino))
        return fail_to_read(level->pass);
    bool is_settled = !mirror->is_live || settle_mapped_writes(from);
    auto_fd to = openat(level->folder, copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return tree_fail(&mirror->walk, "copy");
    if (mirror_content(mirror, from, to, status) < 0)
        return -1;
    return give_status(from, to, status, level->passes_attributes_on || has_attributes(from)) < 0
               ? tree_fail(&mirror->walk, "copy")
               : is_settled;
}

static int copy_special(struct level *level, int folder, const char *name, const char *copy,
                        const struct stat *status) {
    char target[PATH_MAX] = "";
    bool is_link = S_ISLNK(status->st_mode);
    if (is_link && readlinkat(folder, name, target, sizeof target - 1) < 0)
        return fail_to_read(level->pass);
    if ((is_link ? symlinkat(target, level->folder, copy)
                 : mknodat(level->folder, copy, status->st_mode, status->st_rdev)) < 0 ||
        fchownat(level->folder, copy, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0 ||
        utimensat(level->folder, copy, (struct timespec[]){ status->st_atim, status->st_mtim },
                  AT_SYMLINK_NOFOLLOW) < 0)
        return tree_fail(&level->pass->mirror->walk, "copy");
    return 1;
}

static int copy_entry(struct walk *walk, int folder, const char *name, void *context);

static int prune(struct walk *walk, int copy, const char *name, void *source) {
    struct stat status;
    return fstatat(*(int *)source, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT
               ? tree_remove(walk, copy, name)
               : 0;
}

static int copy_folder(struct level *outer, int folder, const char *name, const char *copy,
                       const struct stat *status, bool is_unchanged) {
    struct walk *walk = &outer->pass->mirror->walk;
    auto_fd from = tree_open_folder(folder, name);
    if (from < 0)
        return fail_to_read(outer->pass);
    auto_fd to = outer->is_new ? -1 : tree_open_folder(outer->folder, copy);
    struct level level = { outer->pass, .is_new = to < 0,
                           .passes_attributes_on =
                               outer->passes_attributes_on || has_attributes(from) };
    outer->is_touched |= level.is_new;
    if (level.is_new && !outer->is_new && tree_remove(walk, outer->folder, copy) < 0)
        return -1;
    if (level.is_new && (mkdirat(outer->folder, copy, 0700) < 0 ||
                         (to = tree_open_folder(outer->folder, copy)) < 0))
        return tree_fail(walk, "copy");
    level.folder = to;
    level.passes_attributes_on |= has_attributes(to);
    if ((!level.is_new && !is_unchanged && tree_each(walk, to, prune, &from) < 0) ||
        tree_each(walk, from, copy_entry, &level) < 0)
        return -1;
    return (!is_unchanged || level.is_touched) &&
                   give_status(from, to, status, level.passes_attributes_on) < 0
               ? tree_fail(walk, "copy")
               : 1;
}

static int link_again(struct level *level, const char *first, const char *copy) {
    struct walk *walk = &level->pass->mirror->walk;
    level->is_touched = true;
    if (tree_remove(walk, level->folder, copy) < 0)
        return -1;
    return linkat(level->pass->root, first, level->folder, copy, 0) < 0 ? tree_fail(walk, "link")
                                                                        : 0;
}

static void note_first_name(struct pass *pass, uint64_t inode) {
    char path[PATH_MAX + NAME_MAX + 1];
    stpcpy(stpcpy(path, pass->root_name), pass->mirror->walk.path);
    table_add(&pass->linked, inode, path);
}

// What a live pass would only have to copy again is left for the next.
static int copy_other(struct level *level, int folder, const char *name, const char *copy,
                      const struct stat *status, bool is_unchanged) {
    struct pass *pass = level->pass;
    uint64_t inode = table_hash(TABLE_FIRST_HASH, &status->st_ino, sizeof status->st_ino);
    const char *first = status->st_nlink > 1 ? table_text(&pass->linked, inode) : NULL;
    if (first)
        return pass->mirror->is_live ? 0 : link_again(level, first, copy);
    pass->size += status->st_blocks * BLOCK;
    if (!is_unchanged && pass->mirror->is_live && status->st_size >= LARGE &&
        !has_rested(status, HOT_SECONDS * 1000L))
        return 0;
    level->is_touched |= !is_unchanged;
    if (!is_unchanged && !level->is_new &&
        tree_remove(&pass->mirror->walk, level->folder, copy) < 0)
        return -1;
    int result = is_unchanged ? 1
                              : (S_ISREG(status->st_mode) ? copy_file : copy_special)(
                                    level, folder, name, copy, status);
    if (status->st_nlink > 1)
        note_first_name(pass, inode);
    return result;
}

static int check_room(struct pass *pass, int folder) {
    struct mirror *mirror = pass->mirror;
    if (mirror->most && pass->size > mirror->most)
        return problem_set(mirror->walk.problem, PROBLEM_TOO_LARGE,
                           "it has outgrown the room for copies");
    if (!mirror->most || pass->size < pass->checked_at + LARGE)
        return check_limits(mirror);
    pass->checked_at = pass->size;
    errno = ENOSPC;
    return tree_room(folder) < 0 ? tree_fail(&mirror->walk, "copy") : check_limits(mirror);
}

static int copy_named(struct level *level, int folder, const char *name, const char *copy) {
    struct pass *pass = level->pass;
    struct mirror *mirror = pass->mirror;
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_to_read(pass);
    uint64_t print = fingerprint(&mirror->walk, &status);
    bool is_unchanged = !level->is_new && mirror->at_rest && table_has(mirror->at_rest, print),
         is_at_rest = mirror->is_live && has_rested(&status, 0);
    pass->size += S_ISDIR(status.st_mode) ? status.st_blocks * BLOCK : 0;
    int result = (S_ISDIR(status.st_mode) ? copy_folder : copy_other)(level, folder, name, copy,
                                                                      &status, is_unchanged);
    if (result > 0 && is_at_rest)
        table_add(&pass->at_rest, print, NULL);
    return result < 0 ? -1 : check_room(pass, level->folder);
}

static int copy_entry(struct walk *walk, int folder, const char *name, void *context) {
    return copy_named(context, folder, name, name);
}

static int run_pass(struct pass *pass, const struct place *source) {
    struct level top = { pass, pass->root, .passes_attributes_on = true };
    bool is_folder = place_is(source, S_IFDIR);
    umask(0);
    int result = copy_named(&top, is_folder ? source->file : source->folder,
                            is_folder ? "." : source->name, pass->root_name);
    table_free(&pass->linked);
    if (pass->mirror->at_rest) {
        table_free(pass->mirror->at_rest);
        *pass->mirror->at_rest = pass->at_rest;
    }
    return result;
}

int mirror_copy(struct mirror *mirror, const struct place *source, int folder, const char *name) {
    return run_pass(&(struct pass){ mirror, .root = folder, .root_name = name }, source);
}

int mirror_serve(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    static struct table at_rest[MAX_SOURCES];
    int64_t timeout = wire_number(request, TAG_TIMEOUT_MS);
    struct mirror mirror = { { .problem = problem },
                             wire_number(request, TAG_RUNNING),
                             wire_number(request, TAG_MAX),
                             timeout ? tree_now_ms() + timeout : 0,
                             &at_rest[wire_count(request, TAG_OFFSET, MAX_SOURCES - 1)] };
    auto_place source = PLACE_NONE;
    char *path = wire_text(request, TAG_NAME), *name = basename(path), *above = dirname(path);
    mkdir(above, 0700);
    auto_fd folder = tree_open_folder(AT_FDCWD, above);
    struct pass pass = { &mirror, .root = folder, .root_name = name };
    int result = folder < 0                                        ? tree_fail(&mirror.walk, "copy")
                 : tree_open_source(request, &source, problem) < 0 ? -1
                                                                   : run_pass(&pass, &source);
    wire_put_number(reply, TAG_SIZE, pass.size);
    free(path);
    return result;
}
