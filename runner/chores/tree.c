#include "runner/chores/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/core/floor.h"

enum { MAX_DEPTH = 200, TELL_EVERY_MS = 100, BLOCK = 512 };

int64_t tree_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int tree_fail(struct walk *walk, const char *verb) {
    if (errno == ENOSPC || errno == EDQUOT)
        return problem_set(walk->problem, PROBLEM_TOO_LARGE, "the disk has no room for it");
    return problem_set(walk->problem, PROBLEM_FAILED, "cannot %s %.300s: %s", verb,
                       *walk->path ? walk->path + 1 : "it", strerror(errno));
}

// The gateway sends nothing while it waits, so whatever comes is the end of the stream.
int tree_tell(struct walk *walk) {
    if (tree_now_ms() < walk->told_at_ms + TELL_EVERY_MS)
        return 0;
    auto_wire frame = { 0 };
    size_t opened = wire_open_frame(&frame, 0, WIRE_PROGRESS);
    wire_put_number(&frame, TAG_SIZE, walk->bytes);
    wire_close_frame(&frame, opened);
    walk->told_at_ms = tree_now_ms();
    if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) == 0 &&
        descriptor_write(STDOUT_FILENO, frame.data, frame.length) == 0)
        return 0;
    return problem_set(walk->problem, PROBLEM_FAILED, "the gateway has gone");
}

int tree_open_source(struct wire_view request, struct place *place, struct problem *problem) {
    char path[PATH_MAX];
    struct place_request wanted = { .verb = "open" };
    if (place_read_request(&wanted, path, request, problem) < 0)
        return -1;
    if (place_resolve(place, &wanted, problem) == 0 && place->file >= 0)
        return 0;
    return problem_set(problem, PROBLEM_NOT_FOUND, "its source is missing, or lies behind a link");
}

int tree_open_folder(int folder, const char *name) {
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int tree_each(struct walk *walk, int folder, tree_visit *visit, void *context) {
    size_t length = strlen(walk->path);
    errno = ENAMETOOLONG;
    if (walk->depth >= MAX_DEPTH || length + NAME_MAX + 2 > sizeof walk->path)
        return tree_fail(walk, "enter");
    auto_fd own = tree_open_folder(folder, ".");
    DIR *entries = own < 0 ? NULL : fdopendir(own);
    if (!entries)
        return errno == ENOENT ? 0 : tree_fail(walk, "list");
    own = -1;
    int result = 0;
    walk->depth++;
    for (struct dirent *entry; !result && (errno = 0, entry = readdir(entries));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        walk->path[length] = '/';
        memcpy(walk->path + length + 1, entry->d_name, strlen(entry->d_name) + 1);
        result = visit(walk, folder, entry->d_name, context);
    }
    walk->path[length] = '\0';
    walk->depth--;
    if (!result && errno && errno != ENOENT)
        result = tree_fail(walk, "list");
    closedir(entries);
    return result;
}

static int remove_entry(struct walk *walk, int folder, const char *name, void *unused) {
    return tree_remove(walk, folder, name);
}

int tree_remove(struct walk *walk, int folder, const char *name) {
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return 0;
    auto_fd inner = errno == EISDIR ? tree_open_folder(folder, name) : -1;
    if (inner >= 0 && tree_each(walk, inner, remove_entry, NULL) < 0)
        return -1;
    return inner < 0 || unlinkat(folder, name, AT_REMOVEDIR) < 0 ? tree_fail(walk, "remove") : 0;
}

int64_t tree_room(int fd) {
    struct statvfs space;
    if (fstatvfs(fd, &space) < 0 || !space.f_blocks)
        return INT64_MAX;
    return (int64_t)(space.f_bavail * space.f_frsize) - floor_of(&space);
}

// A restore could not move what is mounted there, and must not remove it.
static int weigh(struct walk *walk, int folder, const char *name, void *device) {
    struct place place = { folder, -1 };
    if (fstatat(folder, name, &place.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : tree_fail(walk, "read");
    bool is_folder = S_ISDIR(place.status.st_mode);
    walk->bytes +=
        place.status.st_blocks * BLOCK / (is_folder ? 1 : (int64_t)MAX(place.status.st_nlink, 1));
    if (!is_folder)
        return 0;
    auto_fd inner = place.file = tree_open_folder(folder, name);
    if (inner < 0)
        return errno == ENOENT ? 0 : tree_fail(walk, "enter");
    if (place.status.st_dev != *(dev_t *)device || place_is_mount(&place))
        return problem_set(walk->problem, PROBLEM_FORBIDDEN,
                           "%.300s in it is another mount of the host's", walk->path + 1);
    return tree_tell(walk) < 0 ? -1 : tree_each(walk, inner, weigh, device);
}

static int64_t available_memory(void) {
    char text[4096];
    descriptor_read_text("/proc/meminfo", text, sizeof text);
    const char *line = strstr(text, "MemAvailable:");
    return line ? strtoll(line + strlen("MemAvailable:"), NULL, 10) * 1024 : 0;
}

int tree_measure(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    auto_place source = PLACE_NONE;
    auto_fd root = tree_open_folder(AT_FDCWD, "/");
    struct walk walk = { .problem = problem };
    if (wire_has(request, TAG_PATH) && tree_open_source(request, &source, problem) < 0)
        return -1;
    if (place_is(&source, S_IFDIR) &&
        tree_each(&walk, source.file, weigh, &source.status.st_dev) < 0)
        return -1;
    wire_put_text(reply, TAG_KIND,
                  place_is(&source, S_IFDIR)   ? "directory"
                  : place_is(&source, S_IFREG) ? "file"
                                               : "other");
    wire_put_number(reply, TAG_SIZE, walk.bytes + source.status.st_blocks * BLOCK);
    wire_put_number(reply, TAG_FREE, tree_room(root));
    wire_put_number(reply, TAG_MAX_MEMORY, available_memory());
    return 0;
}
