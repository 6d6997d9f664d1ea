#include "runner/journal/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/fsuid.h>
#include <sys/vfs.h>
#include <unistd.h>

// On these a lease is the server's to give, and a refusal says nothing of writers.
static bool is_remote(int fd) {
    static const uint32_t NFS = 0x6969, CIFS = 0xFF534D42, SMB2 = 0xFE534D42;
    struct statfs system;
    uint32_t type = fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
    return type == NFS || type == CIFS || type == SMB2;
}

// The kernel refuses a read lease while the file has a writer, in whatever container. Without
// CAP_LEASE only the file's owner may ask for one. Returns 0 or an errno.
static int try_lease(int fd, uid_t owner) {
    int before = setfsuid(owner);
    int cause = fcntl(fd, F_SETLEASE, F_RDLCK) < 0 ? errno : 0;
    setfsuid((uid_t)before);
    return cause;
}

bool writers_have(const struct place *file) {
    auto_fd fd = place_is(file, S_IFREG) ? place_open(file, O_RDONLY | O_NONBLOCK) : -1;
    int cause = fd < 0 ? 0 : try_lease(fd, file->status.st_uid);
    if (!cause || (cause == EAGAIN && !is_remote(fd)))
        return cause;
    // On 9p and NFS our own flock shows as such a lock.
    struct flock lock = { .l_type = F_WRLCK };
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_pid != getpid();
}

static bool is_removed(const struct stat *file, const struct stat *folder, uint64_t inode) {
    return S_ISREG(file->st_mode) && !file->st_nlink && file->st_ino == inode &&
           file->st_dev == folder->st_dev;
}

int writers_open_removed(int folder, uint64_t inode) {
    struct stat around, file;
    glob_t found = { 0 };
    int fd = -1;
    if (fstat(folder, &around) == 0)
        glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; fd < 0 && i < found.gl_pathc; i++) {
        if (stat(found.gl_pathv[i], &file) < 0 || !is_removed(&file, &around, inode))
            continue;
        // The descriptor may have been closed, and its number used again, since that look.
        fd = open(found.gl_pathv[i], O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd >= 0 && (fstat(fd, &file) < 0 || !is_removed(&file, &around, inode)))
            descriptor_close(&fd);
    }
    globfree(&found);
    return fd;
}
