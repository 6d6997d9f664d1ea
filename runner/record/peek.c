#include "runner/record/peek.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/uio.h>
#include <unistd.h>

#include "files/descriptor.h"
#include "runner/app/app.h"

enum { PAGE = 4096, MAX_LINKS = 8 };

// Without SYS_PTRACE, even root may look into a process only as that process's own user.
static int open_in_thread(int thread, const char *name, int flags) {
    char path[64];
    struct stat owner;
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    int fd = open(path, flags | O_CLOEXEC);
    if (fd >= 0 || errno != EACCES || lstat(path, &owner) < 0)
        return fd;
    setfsgid(owner.st_gid);
    setfsuid(owner.st_uid);
    fd = open(path, flags | O_CLOEXEC);
    int cause = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    errno = cause;
    return fd;
}

static enum peek failure(void) {
    return errno == EACCES || errno == EPERM ? PEEK_UNSEEN : PEEK_NOTHING;
}

enum peek peek_memory(int thread, uint64_t address, void *bytes, size_t size) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's
    struct iovec ours = { bytes, size }, theirs = { (void *)(uintptr_t)address, size };
    if (process_vm_readv(thread, &ours, 1, &theirs, 1, 0) > 0)
        return PEEK_FOUND;
    if (errno != EPERM && errno != ENOSYS)
        return PEEK_NOTHING;
    auto_fd memory = open_in_thread(thread, "mem", O_RDONLY);
    return memory < 0                                       ? failure()
           : pread(memory, bytes, size, (off_t)address) > 0 ? PEEK_FOUND
                                                            : PEEK_NOTHING;
}

// A page at a time, since the next one may not exist.
static enum peek read_path(const struct peek_path *path, char text[PATH_MAX]) {
    *text = '\0';
    for (size_t length = 0, piece; path->address; length += piece) {
        piece = PAGE - (path->address + length) % PAGE;
        piece = piece < PATH_MAX - length ? piece : PATH_MAX - length;
        enum peek seen =
            piece ? peek_memory(path->thread, path->address + length, text + length, piece)
                  : PEEK_NOTHING;
        if (seen != PEEK_FOUND || memchr(text + length, '\0', piece))
            return seen;
    }
    return PEEK_FOUND;
}

static const char *past(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// Opens where the path begins, and lends the rest of it. "self" would mean us.
static int open_start(const struct peek_path *path, const char *text, const char **rest) {
    const char *own =
        past(text, "/proc/self/fd/") ? past(text, "/proc/self/fd/") : past(text, "/dev/fd/");
    char name[32], *end = NULL;
    long fd = own ? strtol(own, &end, 10) : path->folder;
    *rest = own ? end : text;
    if (!own && *text == '/')
        snprintf(name, sizeof name, "root");
    else if (fd == AT_FDCWD)
        snprintf(name, sizeof name, "cwd");
    else
        snprintf(name, sizeof name, "fd/%ld", fd);
    *rest += strspn(*rest, "/");
    return open_in_thread(path->thread, name, O_PATH);
}

// Gives the path of an open file, if that is really where it lies under our root.
static bool find_path(int fd, char path[PATH_MAX]) {
    char alias[32];
    snprintf(alias, sizeof alias, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(alias, path, PATH_MAX - 1);
    if (length <= 0 || *path != '/')
        return false;
    path[length] = '\0';
    struct stat open, named;
    // A debugger's own files have paths like the app's.
    if (!app_pid() && !strstr(path, " (deleted)"))
        return true;
    return fstat(fd, &open) == 0 && lstat(path, &named) == 0 && open.st_dev == named.st_dev &&
           open.st_ino == named.st_ino;
}

// Takes the descriptor.
static enum peek place_of_file(int fd, struct place *place) {
    place_close(place);
    place->file = fd;
    return fd >= 0 && fstat(fd, &place->status) == 0 && find_path(fd, place->path) ? PEEK_FOUND
                                                                                   : PEEK_NOTHING;
}

// Finds the last name of `rest` in its folder, and follows no link there.
static enum peek place_of_name(int start, const char *rest, struct place *place) {
    char text[PATH_MAX];
    size_t length = (size_t)snprintf(text, sizeof text, "%s", rest);
    while (length > 1 && text[length - 1] == '/')
        text[--length] = '\0';
    char *slash = strrchr(text, '/'), *name = slash ? slash + 1 : text;
    if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return place_of_file(openat(start, rest, O_PATH | O_CLOEXEC), place);
    if (slash)
        *slash = '\0';
    static struct place folder = { -1, -1 }; // to clear one for each call would show in the cost
    folder.file = openat(start,
                         !slash  ? "."
                         : *text ? text
                                 : "/",
                         O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_found = folder.file >= 0 && find_path(folder.file, folder.path) &&
                    place_child(place, &folder, name) == 0;
    place_close(&folder);
    return is_found ? PEEK_FOUND : PEEK_NOTHING;
}

// By hand, since a write through a link that leads nowhere creates what it names.
static enum peek follow_links(struct place *place) {
    for (int links = 0; place_is(place, S_IFLNK); links++) {
        char target[PATH_MAX];
        struct problem ignored;
        auto_fd folder = fcntl(place->folder, F_DUPFD_CLOEXEC, 0);
        if (links == MAX_LINKS || place_read_link(place, target, &ignored) < 0 ||
            place_of_name(folder, target, place) != PEEK_FOUND)
            return PEEK_NOTHING;
    }
    return PEEK_FOUND;
}

enum peek peek_place(const struct peek_path *path, struct place *place) {
    char text[PATH_MAX];
    const char *rest;
    enum peek seen = read_path(path, text);
    // Most writes of most commands end here.
    if (seen != PEEK_FOUND || (past(text, "/dev/") && !past(text, "/dev/fd/")))
        return seen == PEEK_FOUND ? PEEK_NOTHING : seen;
    int start = open_start(path, text, &rest);
    if (start < 0)
        return failure();
    if (!*rest)
        return place_of_file(start, place);
    seen = place_of_name(start, rest, place);
    close(start);
    return seen == PEEK_FOUND && path->follows ? follow_links(place) : seen;
}

bool peek_descriptor(int thread, int fd, char path[PATH_MAX]) {
    static int folder = -1, folders_thread;
    char name[32];
    if (thread != folders_thread || folder < 0) {
        descriptor_close(&folder);
        snprintf(name, sizeof name, "/proc/%d/fd", folders_thread = thread);
        folder = open(name, O_PATH | O_CLOEXEC);
    }
    snprintf(name, sizeof name, "%d", fd);
    ssize_t length = readlinkat(folder, name, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

void peek_written_files(int process, void (*visit)(const struct place *file, void *context),
                        void *context) {
    int folder = open_in_thread(process, "fd", O_RDONLY | O_DIRECTORY);
    DIR *descriptors = folder < 0 ? NULL : fdopendir(folder);
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        auto_place file = PLACE_NONE;
        struct stat link; // its mode tells how the file was opened
        struct peek_path path = { process, (int)strtol(entry->d_name, NULL, 10) };
        if (fstatat(folder, entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            link.st_mode & S_IWUSR && peek_place(&path, &file) == PEEK_FOUND &&
            place_is(&file, S_IFREG))
            visit(&file, context);
    }
    if (descriptors)
        closedir(descriptors);
}
