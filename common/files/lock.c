#include "common/files/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/wire/paths.h"

enum { TRIES = 1000, PAUSE_US = 2000 };

static void take(int fd) {
    static struct stat given_up; // so that a copy waits once for a folder, not once for each file
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    int tries = status.st_dev == given_up.st_dev && status.st_ino == given_up.st_ino ? 1 : TRIES;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        if (!--tries) {
            given_up = status;
            return;
        }
        usleep(PAUSE_US);
    }
}

int lock_place(struct lock *lock, struct place *place) {
    struct stat folder;
    lock->folder = openat(place->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    take(lock->folder);
    if (fstat(place->folder, &folder) < 0 || place_refresh(place) < 0)
        return -1;
    if (!place_is(place, S_IFREG) ||
        (place->status.st_nlink == 1 && place->status.st_dev == folder.st_dev))
        return 0;
    lock->file = place_open(place, O_RDONLY | O_NONBLOCK);
    take(lock->file);
    return place_refresh(place);
}

void lock_release(struct lock *lock) {
    descriptor_close(&lock->file);
    descriptor_close(&lock->folder);
}

static int sandbox = -1;

void lock_open_sandbox(void) {
    if (sandbox < 0)
        sandbox = open(PATH_RUN, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int lock_sandbox(struct problem *problem) {
    lock_open_sandbox();
    return sandbox < 0 || flock(sandbox, LOCK_EX) < 0
               ? problem_from_errno(problem, "lock", PATH_RUN)
               : 0;
}
