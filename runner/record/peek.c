#include "runner/record/peek.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/app/app.h"
#include "runner/core/procfs.h"

enum { PAGE = 4096, MAX_LINKS = 40, PROC_MAGIC = 0x9fa0, OPENAT2 = 437, NO_SYMLINKS = 4 };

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

int peek_open(int thread, int fd) {
    char name[32];
    snprintf(name, sizeof name, fd == AT_FDCWD ? "cwd" : "fd/%d", fd);
    return open_in_thread(thread, name, O_PATH);
}

static int open_own_folder(const struct peek_path *path) {
    return peek_open(path->thread, path->folder);
}

static int open_root(const struct peek_path *path) {
    return path->is_in_root ? open_own_folder(path) : open_in_thread(path->thread, "root", O_PATH);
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

// Takes the folder's descriptor.
static enum peek place_in(int fd, const char *name, struct place *place) {
    static struct place folder = { -1, -1 }; // to clear one for each call would show in the cost
    folder.file = fd;
    bool is_found = fd >= 0 && find_path(fd, folder.path) && place_child(place, &folder, name) == 0;
    place_close(&folder);
    return is_found ? PEEK_FOUND : PEEK_NOTHING;
}

// A path as the thread's own call will walk it. The kernel would take our root and our "self".
struct walk {
    const struct peek_path *path;
    int at, links;
    char *rest; // within `text`
    char text[2 * PATH_MAX];
};

static bool step_to(struct walk *walk, int fd) {
    descriptor_close(&walk->at);
    return (walk->at = fd) >= 0;
}

// Puts a link's target before the rest.
static bool insert(struct walk *walk, const char *target) {
    size_t length = strlen(target), left = strlen(walk->rest);
    errno = ELOOP;
    if (++walk->links > MAX_LINKS)
        return false;
    errno = EACCES; // the kernel can go on, and we cannot follow
    if (length + left + 2 > sizeof walk->text)
        return false;
    memmove(walk->text + length + 1, walk->rest, left + 1);
    memcpy(walk->text, target, length);
    walk->text[length] = left ? '/' : '\0';
    walk->rest = walk->text;
    return *target != '/' || step_to(walk, open_root(walk->path));
}

// One such as /proc/7/cwd leads to a file, whatever its text says.
static int open_magic_link(int thread, int folder, const char *name) {
    bool poses = false;
    int fd = openat(folder, name, O_PATH | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && (poses = procfs_pose_as(thread)))
        fd = openat(folder, name, O_PATH | O_CLOEXEC);
    int cause = errno;
    if (poses)
        procfs_stop_posing();
    errno = cause;
    return fd;
}

static bool follow_link(struct walk *walk, const char *name, char *target) {
    struct statfs system;
    if (fstatfs(walk->at, &system) < 0 || system.f_type != PROC_MAGIC)
        return insert(walk, target);
    if (strcmp(name, "self") != 0 && strcmp(name, "thread-self") != 0)
        return step_to(walk, open_magic_link(walk->path->thread, walk->at, name));
    snprintf(target, PATH_MAX, *name == 's' ? "%1$d" : "%1$d/task/%1$d", walk->path->thread);
    return insert(walk, target);
}

static bool is_at_root(const struct walk *walk) {
    auto_fd root = open_root(walk->path);
    struct stat top, here;
    return fstat(root, &top) == 0 && fstat(walk->at, &here) == 0 && top.st_dev == here.st_dev &&
           top.st_ino == here.st_ino;
}

static bool descend(struct walk *walk, const char *name) {
    if (strcmp(name, "..") == 0 && is_at_root(walk))
        return true;
    int fd = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        fd = open_magic_link(walk->path->thread, walk->at, name);
    return step_to(walk, fd);
}

// Nearly every path has neither a link nor a ".." among its folders, and they then take one call.
static void skip_plain_folders(struct walk *walk) {
    const struct {
        uint64_t flags, mode, resolve;
    } how = { O_PATH | O_DIRECTORY | O_CLOEXEC, 0, NO_SYMLINKS };
    walk->rest += strspn(walk->rest, "/");
    char *slash = strrchr(walk->rest, '/');
    if (!slash || !slash[1] || strstr(walk->rest, ".."))
        return;
    *slash = '\0';
    int fd = (int)syscall(OPENAT2, walk->at, walk->rest, &how, sizeof how);
    *slash = '/';
    if (fd >= 0 && step_to(walk, fd))
        walk->rest = slash;
}

static int take_fd(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

// A write through a link that leads nowhere creates what it names, so the last name may be missing.
static enum peek walk_to_end(struct walk *walk, struct place *place) {
    char name[NAME_MAX + 1], target[PATH_MAX];
    for (size_t length; (length = strcspn(walk->rest += strspn(walk->rest, "/"), "/"));) {
        if (length > NAME_MAX)
            return PEEK_NOTHING;
        snprintf(name, sizeof name, "%.*s", (int)length, walk->rest);
        walk->rest += length;
        bool is_last = !walk->rest[strspn(walk->rest, "/")];
        bool is_dots = length <= 2 && strspn(name, ".") == length;
        bool follows = !is_last || walk->path->follows;
        ssize_t got =
            follows && !is_dots ? readlinkat(walk->at, name, target, sizeof target - 1) : -1;
        if (got < 0 && follows && errno == EACCES && !is_dots) {
            if (!step_to(walk, open_magic_link(walk->path->thread, walk->at, name)))
                return failure();
            continue;
        }
        if (got < 0 && is_last && !is_dots)
            return place_in(take_fd(&walk->at), name, place);
        target[got < 0 ? 0 : got] = '\0';
        if (!(got < 0 ? descend(walk, name) : follow_link(walk, name, target)))
            return failure();
    }
    return place_of_file(take_fd(&walk->at), place);
}

enum peek peek_place(const struct peek_path *path, struct place *place) {
    static struct walk walk;
    enum peek seen = read_path(path, walk.text);
    // Most writes of most commands end here.
    if (seen != PEEK_FOUND || (strcmp(walk.text, "/dev/null") == 0 && !path->is_in_root))
        return seen == PEEK_FOUND ? PEEK_NOTHING : seen;
    walk.path = path;
    walk.links = 0;
    walk.rest = walk.text;
    if ((walk.at = *walk.text == '/' ? open_root(path) : open_own_folder(path)) < 0)
        return failure();
    skip_plain_folders(&walk);
    seen = walk_to_end(&walk, place);
    descriptor_close(&walk.at);
    return seen;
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
