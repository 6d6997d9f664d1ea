#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void file_close(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

static int failed(struct error *err, const char *verb, const char *path) {
    return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNAVAILABLE, "cannot %s %s: %s",
                     verb, path, strerror(errno));
}

int file_read(const char *path, size_t limit, struct buf *out, struct error *err) {
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return failed(err, "read", path);
    char piece[16384];
    for (ssize_t got; (got = read(fd, piece, sizeof piece));) {
        if (got < 0)
            return failed(err, "read", path);
        buf_add(out, piece, (size_t)got);
        if (out->length > limit)
            return error_set(err, ERR_TOO_LARGE, "%s is larger than %zu bytes", path, limit);
    }
    return 0;
}

int file_write_all(int fd, const void *data, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t wrote = write(fd, (const char *)data + done, length - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int fill(int fd, const char *path, const struct buf *content) {
    // Root changing a service's file must not lock the service out.
    struct stat old;
    if (stat(path, &old) == 0 && old.st_uid != geteuid() && fchown(fd, old.st_uid, old.st_gid) < 0)
        return -1;
    return file_write_all(fd, content->data, content->length) < 0 ? -1 : fsync(fd);
}

int file_replace(const char *path, const struct buf *content, struct error *err) {
    auto_free char *real = realpath(path, NULL);
    const char *target = real ? real : path;
    auto_free char *draft = xformat("%s.XXXXXX", target);
    auto_fd fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return failed(err, "write", path);
    if (fill(fd, target, content) < 0 || rename(draft, target) < 0) {
        failed(err, "write", path);
        unlink(draft);
        return -1;
    }
    auto_free char *parent =
        xformat("%.*s.", (int)(strrchr(draft, '/') ? strrchr(draft, '/') - draft + 1 : 0), draft);
    auto_fd directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0)
        fsync(directory);
    return 0;
}
