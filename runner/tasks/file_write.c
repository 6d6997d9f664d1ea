#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runner/tasks/files.h"

struct change {
    char path[PATH_MAX]; // with no link in it
    bool exists;
    struct stat like; // the file, or for a new one its folder
    mode_t mode;
    struct wire_view content;
};

static int write_at(int fd, const char *data, size_t length, off_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t wrote = pwrite(fd, data + done, length - done, offset + (off_t)done);
        if (wrote < 0)
            return -1;
        done += (size_t)wrote;
    }
    return 0;
}

// Makes the missing folders on the way to the absolute `path`, each owned like its parent.
// Leaves the last one's real path and status in `change`.
static int make_parents(char *path, struct change *change) {
    if (!realpath("/", change->path) || stat("/", &change->like) < 0)
        return -1;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool made = mkdir(path, 0755) == 0;
        if (made)
            (void)!chown(path, change->like.st_uid, change->like.st_gid);
        bool good = (made || errno == EEXIST) && realpath(path, change->path) &&
                    stat(path, &change->like) == 0;
        *slash = '/';
        if (!good)
            return -1;
    }
    return 0;
}

static int locate(char *path, bool must_exist, struct change *change, struct problem *problem) {
    if (files_check_path(path, problem) < 0)
        return -1;
    change->exists = realpath(path, change->path) && stat(change->path, &change->like) == 0;
    if (!change->exists) {
        if (errno != ENOENT || must_exist || make_parents(path, change) < 0)
            return problem_from_errno(problem, "write", path);
        size_t used = strcmp(change->path, "/") == 0 ? 0 : strlen(change->path);
        snprintf(change->path + used, sizeof change->path - used, "%s", strrchr(path, '/'));
    } else if (!S_ISREG(change->like.st_mode)) {
        return problem_set(problem, PROBLEM_INVALID, "%.250s is not a regular file", path);
    }
    return files_check_path(change->path, problem);
}

static int fill_draft(int fd, const struct change *change) {
    // A new file may stay ours, but an existing one must not change hands.
    if (fchown(fd, change->like.st_uid, change->like.st_gid) < 0 && change->exists)
        return -1;
    if (fchmod(fd, change->mode) < 0 ||
        write_at(fd, change->content.data, change->content.length, 0) < 0)
        return -1;
    return fsync(fd);
}

static int replace(const struct change *change) {
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%.*s/.sidebox-XXXXXX",
             (int)(strrchr(change->path, '/') - change->path), change->path);
    int fd = mkstemp(draft);
    if (fd < 0)
        return -1;
    if (fill_draft(fd, change) == 0 && rename(draft, change->path) == 0)
        return 0;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return -1;
}

// The file grows first, so that a full disk is met while the old bytes are still whole.
static int overwrite(const struct change *change) {
    struct wire_view content = change->content;
    size_t old_size = (size_t)change->like.st_size;
    size_t shared = old_size < content.length ? old_size : content.length;
    auto_wire saved = { 0 };
    int fd = open(change->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || pread(fd, wire_extend(&saved, shared), shared, 0) != (ssize_t)shared)
        return -1;
    if (write_at(fd, content.data + shared, content.length - shared, (off_t)shared) == 0 &&
        write_at(fd, content.data, shared, 0) == 0 &&
        (change->mode == (change->like.st_mode & 07777) || fchmod(fd, change->mode) == 0) &&
        ftruncate(fd, (off_t)content.length) == 0)
        return fsync(fd);
    int cause = errno;
    (void)!ftruncate(fd, (off_t)old_size);
    write_at(fd, saved.data, shared, 0);
    errno = cause;
    return -1;
}

static int store(const struct change *change) {
    if (!change->exists)
        return replace(change);
    if (access(change->path, W_OK) < 0)
        return -1;
    // A rename would part the file from its other names and its access list.
    if (change->like.st_nlink > 1 || getxattr(change->path, "system.posix_acl_access", NULL, 0) > 0)
        return overwrite(change);
    if (replace(change) == 0)
        return 0;
    // EBUSY is a file that is a mount of its own; the others are a folder that we may not change.
    bool try_in_place =
        errno == EBUSY || errno == EXDEV || errno == EACCES || errno == EPERM || errno == EROFS;
    return try_in_place ? overwrite(change) : -1;
}

static const char *find(struct wire_view text, const char *from, struct wire_view wanted) {
    return memmem(from, text.length - (size_t)(from - text.data), wanted.data, wanted.length);
}

// Replaces change->content, the new text, with the whole edited file, which `edited` then holds.
static int edit(struct change *change, struct wire_view old, struct wire_out *edited,
                struct problem *problem) {
    if (change->like.st_size > WIRE_MAX_EDITED)
        return problem_set(problem, PROBLEM_TOO_LARGE,
                           "%.250s is over 8 MiB; edit it with a command", change->path);
    size_t size = (size_t)change->like.st_size;
    auto_wire file = { 0 };
    int fd = open(change->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || pread(fd, wire_extend(&file, size), size, 0) != (ssize_t)size)
        return problem_from_errno(problem, "read", change->path);

    struct wire_view text = wire_written(&file);
    const char *match = old.length ? find(text, text.data, old) : NULL;
    if (!match)
        return problem_set(problem, PROBLEM_INVALID,
                           "old_text is not in %.250s, which was left unchanged. Read the file and "
                           "copy the text exactly%s",
                           change->path,
                           memchr(text.data, '\r', size) ? "; its lines end in \\r\\n" : "");
    if (find(text, match + 1, old))
        return problem_set(
            problem, PROBLEM_INVALID,
            "old_text is in %.250s more than once, so it was left unchanged. Include "
            "more of the lines around it",
            change->path);
    size_t before = (size_t)(match - text.data);
    wire_extend(edited, 0);
    wire_append(edited, text.data, before);
    wire_append(edited, change->content.data, change->content.length);
    wire_append(edited, match + old.length, size - before - old.length);
    change->content = wire_written(edited);
    return 0;
}

int files_write(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    static struct change change;
    static char path[PATH_MAX];
    struct wire_view asked = wire_get(request, TAG_PATH), old = wire_get(request, TAG_OLD_DATA);
    snprintf(path, sizeof path, "%.*s", (int)asked.length, asked.data);
    change.content = wire_get(request, TAG_DATA);
    if (*path != '/' || !change.content.data)
        return problem_set(problem, PROBLEM_INVALID, "a write needs an absolute path and content");

    auto_wire edited = { 0 };
    if (locate(path, old.data != NULL, &change, problem) < 0 ||
        (old.data && edit(&change, old, &edited, problem) < 0))
        return -1;
    change.mode = wire_has(request, TAG_MODE) ? (mode_t)wire_count(request, TAG_MODE, 07777)
                  : change.exists             ? change.like.st_mode & 07777
                                              : 0644;
    if (store(&change) < 0)
        return problem_from_errno(problem, "write", change.path);
    wire_put_text(reply, TAG_PATH, change.path);
    wire_put_number(reply, TAG_SIZE, (int64_t)change.content.length);
    return 0;
}
