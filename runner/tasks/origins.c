#include "runner/tasks/origins.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/place.h"
#include "runner/app/app.h"
#include "runner/core/mountinfo.h"
#include "runner/core/procfs.h"

static void put_origin(const struct mountinfo *mounts, const char *real, struct wire_out *reply) {
    auto_fd fd = open(real, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    const struct mount_line *mount = mountinfo_find(mounts, procfs_mount_of(getpid(), fd, NULL));
    size_t length = mount && mount->point[1] ? strlen(mount->point) : 0;
    if (!mount || strncmp(real, mount->point, length) != 0)
        return;
    size_t field = wire_open(reply, TAG_NAME), origin = strlen(mount->origin);
    wire_append(reply, mount->origin, origin - (mount->origin[origin - 1] == '/'));
    wire_append(reply, real + length, strlen(real + length));
    wire_close(reply, field);
    wire_put_number(reply, TAG_INODE, real[length] ? 0 : mount->id);
}

// Follows as much of the path as exists. Fails if that ends in a link that leads nowhere.
static bool follow(char *path, char real[PATH_MAX]) {
    struct stat status;
    while (!realpath(path, real)) {
        char *slash = strrchr(path, '/');
        if (errno != ENOENT || lstat(path, &status) == 0 || !slash || slash == path)
            return false;
        *slash = '\0';
    }
    return true;
}

int origins_find(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    struct mountinfo mounts;
    mountinfo_read(&mounts, wire_number(request, TAG_IN_APP) ? app_pid() : getpid());
    int result = app_enter_if_asked(request, problem);
    wire_each (given, result < 0 ? (struct wire_view){ 0 } : request, TAG_PATH) {
        char *path = wire_copy(given), real[PATH_MAX];
        size_t item = wire_open(reply, TAG_ITEM);
        if (follow(path, real)) {
            wire_put_text(reply, TAG_PATH, real);
            put_origin(&mounts, real, reply);
        }
        wire_close(reply, item);
        free(path);
    }
    mountinfo_free(&mounts);
    return result;
}
