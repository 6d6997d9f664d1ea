#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "common/files/descriptor.h"

static int fail_to_read(const char *path, struct error *err) {
    return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNAVAILABLE, "cannot read %s: %s",
                     path, strerror(errno));
}

int file_read(const char *path, size_t limit, struct buf *out, struct error *err) {
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to_read(path, err);
    char piece[16384];
    for (ssize_t got; (got = read(fd, piece, sizeof piece));) {
        if (got < 0)
            return fail_to_read(path, err);
        buf_add(out, piece, (size_t)got);
        if (out->length > limit)
            return error_set(err, ERR_TOO_LARGE, "%s is larger than %zu bytes", path, limit);
    }
    return 0;
}

char *local_path_absolute(const char *path) {
    if (*path == '/')
        return xstrdup(path);
    auto_free char *directory = getcwd(NULL, 0);
    return xformat("%s/%s", directory ? directory : "/proc/self/cwd", path);
}

int local_path_resolve(struct place *place, const char *path, const char *verb,
                       struct problem *problem) {
    auto_free char *absolute = local_path_absolute(path);
    return place_resolve(place, &(struct place_request){ absolute, .verb = verb, .is_local = true },
                         problem);
}
