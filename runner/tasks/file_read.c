#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runner/tasks/files.h"

enum { MAX_ENTRIES = 1000, PROC_MAGIC = 0x9fa0, SYS_MAGIC = 0x62656572 };

static int refuse_kernel_path(const char *path, struct problem *problem) {
    return problem_set(problem, PROBLEM_FORBIDDEN,
                       "%.250s is in /proc, /sys or /dev, which the file tools do not reach", path);
}

int files_check_path(const char *path, struct problem *problem) {
    static const char *const trees[] = { "/proc", "/sys", "/dev" };
    for (size_t i = 0; i < sizeof trees / sizeof *trees; i++) {
        size_t length = strlen(trees[i]);
        if (strncmp(path, trees[i], length) == 0 && (!path[length] || path[length] == '/'))
            return refuse_kernel_path(path, problem);
    }
    return 0;
}

// Walks from the first `root` bytes of `path` down to its end, with O_PATH, so that nothing is
// opened for real and no link can be swapped in behind us. Stops at a link, and cuts `path` there.
static int walk(char *path, size_t root, struct stat *found) {
    char *rest = path + root, cut = *rest;
    *rest = '\0';
    int fd = open(root ? path : "/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fstat(fd, found) == 0 && !S_ISLNK(found->st_mode) && cut && rest[1]) {
        *rest++ = '/';
        const char *name = rest;
        rest += strcspn(rest, "/");
        cut = *rest;
        *rest = '\0';
        int next = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next >= 0)
            close(fd);
        fd = next;
    }
    if (fd < 0 || !*path)
        *rest = cut;
    return fd;
}

static const char *kind_of(mode_t mode) {
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "link" : "other";
}

static int list_directory(int fd, struct wire_out *reply) {
    DIR *directory = fdopendir(fd);
    if (!directory)
        return -1;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat found;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            fstatat(fd, entry->d_name, &found, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (count++ == MAX_ENTRIES) {
            wire_put_number(reply, TAG_MORE, true);
            break;
        }
        size_t item = wire_open(reply, TAG_ITEM);
        wire_put_text(reply, TAG_PATH, entry->d_name);
        wire_put_text(reply, TAG_KIND, kind_of(found.st_mode));
        wire_put_number(reply, TAG_SIZE, S_ISREG(found.st_mode) ? found.st_size : 0);
        wire_close(reply, item);
    }
    return closedir(directory);
}

static int read_range(int fd, off_t size, struct wire_view request, struct wire_out *reply) {
    int64_t offset = wire_number(request, TAG_OFFSET);
    offset = offset < -size ? 0 : offset < 0 ? size + offset : offset > size ? size : offset;
    size_t most = (size_t)wire_count(request, TAG_MAX, WIRE_MAX_READ);
    wire_put_number(reply, TAG_SIZE, size);
    wire_put_number(reply, TAG_OFFSET, offset);
    size_t field = wire_open(reply, TAG_DATA);
    ssize_t got = pread(fd, wire_extend(reply, most), most, offset);
    reply->length -= most - (got > 0 ? (size_t)got : 0);
    wire_close(reply, field);
    return got < 0 ? -1 : 0;
}

static int read_found(int handle, const struct stat *found, const char *path,
                      struct wire_view request, struct wire_out *reply, struct problem *problem) {
    struct statfs system;
    if (fstatfs(handle, &system) == 0 &&
        (system.f_type == PROC_MAGIC || system.f_type == SYS_MAGIC))
        return refuse_kernel_path(path, problem);
    if (!S_ISREG(found->st_mode) && !S_ISDIR(found->st_mode))
        return problem_set(problem, PROBLEM_INVALID,
                           "%.250s is neither a regular file nor a directory", path);
    // With no MAX, the gateway only asks where the path leads.
    if (!wire_has(request, TAG_MAX))
        return 0;
    char same_file[32];
    snprintf(same_file, sizeof same_file, "/proc/self/fd/%d", handle);
    int fd = open(same_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || (S_ISDIR(found->st_mode) ? list_directory(fd, reply)
                                           : read_range(fd, found->st_size, request, reply)) < 0)
        return problem_from_errno(problem, "read", path);
    return 0;
}

int files_read(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    static char path[PATH_MAX], target[PATH_MAX];
    struct wire_view asked = wire_get(request, TAG_PATH);
    size_t root = wire_get(request, TAG_ROOT).length;
    snprintf(target, sizeof target, "%.*s", (int)asked.length, asked.data);
    if (files_check_path(target, problem) < 0)
        return -1;
    if (root)
        memcpy(path, target, sizeof path);
    else if (!realpath(target, path))
        return problem_from_errno(problem, "read", target);
    if (files_check_path(path, problem) < 0)
        return -1;

    struct stat found = { 0 };
    int handle = walk(path, strnlen(path, root), &found);
    if (handle < 0)
        return problem_from_errno(problem, "read", target);
    wire_put_text(reply, TAG_PATH, path);
    wire_put_text(reply, TAG_KIND, kind_of(found.st_mode));
    if (!S_ISLNK(found.st_mode) || !root)
        return read_found(handle, &found, path, request, reply, problem);
    ssize_t length = readlinkat(handle, "", target, sizeof target);
    if (length < 0)
        return problem_from_errno(problem, "read", path);
    wire_put(reply, TAG_LINK, target, (size_t)length);
    return 0;
}
