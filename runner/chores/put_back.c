#include "runner/chores/put_back.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/chores/mirror.h"

// In the hidden folder. The copy's name says how far the swap has got, and a rename moves it on.
#define UNFINISHED "unfinished"
#define STAGED "staged"     // the mount's entries are moving to OLD
#define ARRIVING "arriving" // they all have, and the copy's are moving up
#define OLD "old"
#define BALLAST "ballast" // is given up for the entries that the renames add to folders

struct restore {
    struct place mount, copy;
    char hidden[NAME_MAX];
    struct mirror mirror;
};

static void restore_close(struct restore *restore) {
    place_close(&restore->mount);
    place_close(&restore->copy);
}

#define auto_restore __attribute__((cleanup(restore_close))) struct restore

static int restore_open(struct restore *restore, struct wire_view request,
                        struct problem *problem) {
    struct wire_view job = wire_get(request, TAG_JOB), name = wire_get(request, TAG_NAME);
    auto_wire copy = { 0 };
    *restore = (struct restore){ PLACE_NONE, PLACE_NONE, .mirror.walk.problem = problem };
    snprintf(restore->hidden, sizeof restore->hidden, ".sidebox-restore-%.*s", (int)job.length,
             job.data);
    wire_put(&copy, TAG_PATH, name.data, name.length);
    if (tree_open_source(request, &restore->mount, problem) < 0)
        return -1;
    if (tree_open_source(wire_written(&copy), &restore->copy, problem) < 0)
        return problem_set(problem, PROBLEM_NOT_FOUND,
                           "the snapshot's copy of it has been removed");
    if ((restore->mount.status.st_mode ^ restore->copy.status.st_mode) & S_IFMT)
        return problem_set(problem, PROBLEM_CONFLICT,
                           "one of it and its copy is a file, and the other a folder");
    return 0;
}

static int reserve(int fd, off_t size) {
    return size && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP ? -1 : 0;
}

static int stage_folder(struct restore *restore) {
    enum { LEAST_BALLAST = 64 << 10 };
    struct walk *walk = &restore->mirror.walk;
    int mount = restore->mount.file;
    if (tree_remove(walk, mount, restore->hidden) < 0)
        return -1;
    auto_fd hidden =
        mkdirat(mount, restore->hidden, 0700) < 0 ? -1 : tree_open_folder(mount, restore->hidden);
    auto_fd ballast =
        hidden < 0 ? -1 : openat(hidden, BALLAST, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (ballast < 0 || mkdirat(hidden, OLD, 0700) < 0 ||
        reserve(ballast, LEAST_BALLAST + 2 * (restore->mount.status.st_size +
                                              restore->copy.status.st_size)) < 0)
        return tree_fail(walk, "write in");
    restore->mirror.most = INT64_MAX;
    if (mirror_copy(&restore->mirror, &restore->copy, hidden, UNFINISHED) < 0)
        return -1;
    return syncfs(hidden) < 0 || renameat(hidden, UNFINISHED, hidden, STAGED) < 0 ||
                   fsync(hidden) < 0
               ? tree_fail(walk, "write in")
               : 0;
}

static void discard(struct restore *restore) {
    if (place_is(&restore->mount, S_IFDIR))
        tree_remove(&(struct walk){ .problem = &(struct problem){ 0 } }, restore->mount.file,
                    restore->hidden);
}

int put_back_stage(struct wire_view request, struct problem *problem) {
    auto_restore restore;
    if (restore_open(&restore, request, problem) < 0)
        return -1;
    if (place_is(&restore.mount, S_IFREG)) {
        auto_fd fd = place_open(&restore.mount, O_WRONLY);
        return fd < 0 || reserve(fd, restore.copy.status.st_size) < 0
                   ? tree_fail(&restore.mirror.walk, "write")
                   : 0;
    }
    if (stage_folder(&restore) == 0)
        return 0;
    discard(&restore);
    return -1;
}

int put_back_discard(struct wire_view request, struct problem *problem) {
    auto_restore restore;
    restore_open(&restore, request, problem);
    discard(&restore);
    return 0;
}

struct move {
    int to;
    const char *stays;
    size_t count;
};

static int move_entry(struct walk *walk, int folder, const char *name, void *context) {
    struct move *move = context;
    if (strcmp(name, move->stays) == 0)
        return 0;
    move->count++;
    return renameat(folder, name, move->to, name) < 0 ? tree_fail(walk, "move") : 0;
}

// A listing may miss entries while its folder changes.
static int move_all(struct walk *walk, int from, int to, const char *stays) {
    for (struct move move = { to, stays, 1 }; move.count;) {
        move.count = 0;
        if (tree_each(walk, from, move_entry, &move) < 0)
            return -1;
    }
    return 0;
}

static int swap_entries(struct restore *restore, int mount, int hidden) {
    struct walk *walk = &restore->mirror.walk;
    auto_fd staged = tree_open_folder(hidden, STAGED);
    auto_fd old = tree_open_folder(hidden, OLD);
    unlinkat(hidden, BALLAST, 0);
    if (staged >= 0 && move_all(walk, mount, old, restore->hidden) < 0)
        return -1;
    if (staged >= 0 &&
        (syncfs(mount) < 0 || renameat(hidden, STAGED, hidden, ARRIVING) < 0 || fsync(hidden) < 0))
        return tree_fail(walk, "write in");
    auto_fd arriving = tree_open_folder(hidden, ARRIVING);
    if (arriving >= 0 && move_all(walk, arriving, mount, "") < 0)
        return -1;
    return syncfs(mount) < 0 ? tree_fail(walk, "write in") : 0;
}

static int write_in_place(struct restore *restore, int from, int to) {
    for (off_t at = 0, size = restore->copy.status.st_size; at < size;) {
        static char piece[1 << 20];
        ssize_t got = pread(from, piece, sizeof piece, at);
        if (got <= 0 || descriptor_write(to, piece, (size_t)got) < 0)
            return -1;
        at += got;
    }
    return ftruncate(to, restore->copy.status.st_size);
}

// With no hidden folder, an earlier request has done all but perhaps the last.
int put_back_swap(struct wire_view request, struct problem *problem) {
    auto_restore restore;
    if (restore_open(&restore, request, problem) < 0)
        return -1;
    bool is_file = place_is(&restore.mount, S_IFREG);
    auto_fd from = place_open(&restore.copy, O_RDONLY);
    auto_fd to = place_open(&restore.mount, is_file ? O_WRONLY : O_RDONLY);
    auto_fd hidden = is_file || to < 0 ? -1 : tree_open_folder(to, restore.hidden);
    if (from < 0 || to < 0 || (is_file && write_in_place(&restore, from, to) < 0))
        return tree_fail(&restore.mirror.walk, "write");
    if (hidden >= 0 && swap_entries(&restore, to, hidden) < 0)
        return -1;
    discard(&restore);
    return mirror_status(from, to, &restore.copy.status) < 0 || fsync(to) < 0
               ? tree_fail(&restore.mirror.walk, "write")
               : 0;
}
