#include "common/files/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { PROC_MAGIC = 0x9fa0, SYS_MAGIC = 0x62656572 };

void place_close(struct place *place) {
    descriptor_close(&place->folder);
    descriptor_close(&place->file);
}

bool place_is(const struct place *place, mode_t type) {
    return place->file >= 0 && (place->status.st_mode & S_IFMT) == type;
}

static long mount_of(int fd) {
    char path[48], text[256];
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    descriptor_read_text(path, text, sizeof text);
    const char *field = strstr(text, "mnt_id:");
    return field ? strtol(field + strlen("mnt_id:"), NULL, 10) : -1;
}

// What statx says of a file, which musl does not declare. Zeroes if the kernel cannot.
enum { HAS_BIRTH = 0x800 };
struct extras {
    uint32_t known, unused;
    uint64_t attributes, before[5], known_attributes, accessed[2];
    int64_t birth_seconds;
    uint32_t birth_nanoseconds, after[41];
};

static struct extras extras_of(const struct place *place) {
    struct extras extras = { 0 };
    _Static_assert(sizeof extras == 256, "the kernel's struct statx");
    syscall(SYS_statx, place->file, "", AT_EMPTY_PATH, HAS_BIRTH, &extras);
    return extras;
}

int64_t place_created_us(const struct place *place) {
    struct extras extras = extras_of(place);
    return extras.known & HAS_BIRTH
               ? extras.birth_seconds * 1000000 + extras.birth_nanoseconds / 1000
               : 0;
}

// Before Linux 5.8, only /proc can tell, which takes ten times as long.
bool place_is_mount(const struct place *place) {
    enum { MOUNT_ROOT = 0x2000 };
    if (place->file < 0 || place->folder < 0)
        return false;
    struct extras extras = extras_of(place);
    return extras.known_attributes & MOUNT_ROOT && strcmp(place->name, ".") != 0
               ? extras.attributes & MOUNT_ROOT
               : mount_of(place->file) != mount_of(place->folder);
}

int place_refresh(struct place *place) {
    descriptor_close(&place->file);
    place->file = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place->file < 0)
        return errno == ENOENT ? 0 : -1;
    return fstat(place->file, &place->status);
}

static int append(char *text, size_t room, const char *more, size_t length) {
    size_t used = strlen(text);
    errno = ENAMETOOLONG;
    if (used + length >= room)
        return -1;
    memcpy(text + used, more, length);
    text[used + length] = '\0';
    return 0;
}

static int extend_path(struct place *place, const char *name, size_t length) {
    return append(place->path, sizeof place->path, "/", strcmp(place->path, "/") != 0) < 0
               ? -1
               : append(place->path, sizeof place->path, name, length);
}

// Makes the place's file its folder.
static int descend(struct place *place, const char *name, size_t length) {
    descriptor_close(&place->folder);
    place->folder = place->file;
    place->file = -1;
    *place->name = '\0';
    if (append(place->name, sizeof place->name, name, length) < 0 ||
        extend_path(place, name, length) < 0)
        return -1;
    return place_refresh(place);
}

int place_child(struct place *place, const struct place *folder, const char *name) {
    place_close(place);
    memcpy(place->path, folder->path, strlen(folder->path) + 1);
    place->file = fcntl(folder->file, F_DUPFD_CLOEXEC, 0);
    return place->file < 0 ? -1 : descend(place, name, strlen(name));
}

int (*place_before_write)(const struct place *place);

int place_announce_write(const struct place *place) {
    return place_before_write ? place_before_write(place) : 0;
}

int place_make_folder(struct place *place, mode_t mode) {
    struct stat parent;
    if (place_announce_write(place) < 0)
        return -1;
    bool is_ours = mkdirat(place->folder, place->name, mode) == 0;
    if ((!is_ours && errno != EEXIST) || place_refresh(place) < 0)
        return -1;
    errno = ENOTDIR;
    if (!place_is(place, S_IFDIR))
        return -1;
    if (is_ours && fstat(place->folder, &parent) == 0)
        (void)!fchownat(place->file, "", parent.st_uid, parent.st_gid, AT_EMPTY_PATH);
    return 0;
}

// Goes down `rest`, and stops at the first link.
static int walk(struct place *place, const char *rest, const struct place_request *request) {
    for (size_t length; (length = strcspn(rest += strspn(rest, "/"), "/")); rest += length) {
        if (place_is(place, S_IFLNK))
            return 0;
        bool is_dots = length <= 2 && strspn(rest, ".") >= length;
        if (place->file < 0 && request->makes_folders && !is_dots &&
            place_make_folder(place, 0755) < 0)
            return -1;
        if (place->file < 0 && request->foresees_folders && !is_dots) {
            if (extend_path(place, rest, length) < 0)
                return -1;
            continue;
        }
        // realpath has taken out each ".." that leads anywhere.
        errno = ENOENT;
        if (place->file < 0 || (is_dots && length == 2))
            return -1;
        if (!is_dots && descend(place, rest, length) < 0)
            return -1;
    }
    return 0;
}

// Follows the links in as much of the path as may have any. Returns the length of that part.
static long follow_links(const struct place_request *request, char *real) {
    char part[PATH_MAX] = "";
    size_t length = request->root_length ? request->root_length : strlen(request->path);
    if (append(part, sizeof part, request->path, length) < 0)
        return -1;
    while (!realpath(*part ? part : "/", real)) {
        if (errno != ENOENT || request->root_length || !*part)
            return -1;
        *strrchr(part, '/') = '\0';
    }
    return (long)strlen(part);
}

static bool names_kernel_tree(const char *path) {
    static const char *const trees[] = { "/proc", "/sys", "/dev" };
    for (size_t i = 0; i < sizeof trees / sizeof *trees; i++) {
        size_t length = strlen(trees[i]);
        if (strncmp(path, trees[i], length) == 0 && (!path[length] || path[length] == '/'))
            return true;
    }
    return false;
}

static bool is_on_kernel_tree(const struct place *place) {
    struct statfs system;
    return names_kernel_tree(place->path) ||
           (fstatfs(place->file >= 0 ? place->file : place->folder, &system) == 0 &&
            (system.f_type == PROC_MAGIC || system.f_type == SYS_MAGIC));
}

static int refuse_kernel_tree(const char *path, struct problem *problem) {
    return problem_set(problem, PROBLEM_FORBIDDEN,
                       "%.250s is in /proc, /sys or /dev, which the file tools do not reach", path);
}

static int refuse_link(const struct place *place, const struct place_request *request,
                       struct problem *problem) {
    if (request->root_length)
        return problem_set(problem, PROBLEM_FAILED,
                           "%.250s has just become a link, so nothing was done; try again",
                           place->path);
    return problem_set(problem, PROBLEM_NOT_FOUND,
                       "%.250s is a link to something that does not exist; name the path that it "
                       "leads to",
                       place->path);
}

int place_resolve(struct place *place, const struct place_request *request,
                  struct problem *problem) {
    const char *path = request->path;
    char real[PATH_MAX] = "";
    place_close(place);
    *place = (struct place){ open("/", O_PATH | O_CLOEXEC), -1, ".", .path = "/" };
    if (!request->is_local && names_kernel_tree(path))
        return refuse_kernel_tree(path, problem);
    long followed = follow_links(request, real);
    if (followed >= 0 && !request->is_local && names_kernel_tree(real))
        return refuse_kernel_tree(real, problem);
    if (followed < 0 || place_refresh(place) < 0 ||
        walk(place, real, &(struct place_request){ 0 }) < 0)
        return problem_from_errno(problem, request->verb, path);
    if (request->root_length)
        snprintf(place->path, sizeof place->path, "%.*s", (int)followed, path);
    if (walk(place, path + followed, request) < 0)
        return problem_from_errno(problem, request->verb, path);
    if (!request->is_local && is_on_kernel_tree(place))
        return refuse_kernel_tree(place->path, problem);
    return place_is(place, S_IFLNK) && !request->stops_at_link
               ? refuse_link(place, request, problem)
               : 0;
}

bool place_names_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && (!slash[1] || strcmp(slash, "/.") == 0);
}

int place_read_request(struct place_request *request, char *path, struct wire_view fields,
                       struct problem *problem) {
    struct wire_view given = wire_get(fields, TAG_PATH);
    size_t root = wire_get(fields, TAG_ROOT).length;
    *path = '\0';
    if (!given.length || append(path, PATH_MAX, given.data, given.length) < 0 || *path != '/' ||
        strlen(path) != given.length || root > given.length)
        return problem_set(problem, PROBLEM_INVALID,
                           "the path must be absolute, and shorter than %d bytes", PATH_MAX);
    request->path = path;
    request->root_length = root;
    return 0;
}

struct place_alias place_alias(const struct place *place) {
    struct place_alias alias;
    snprintf(alias.path, sizeof alias.path, "/proc/self/fd/%d", place->file);
    return alias;
}

int place_open(const struct place *place, int flags) {
    return open(place_alias(place).path, flags | O_NOCTTY | O_CLOEXEC);
}

int place_read_link(const struct place *link, char *target, struct problem *problem) {
    ssize_t length = readlinkat(link->file, "", target, PATH_MAX - 1);
    if (length < 0)
        return problem_from_errno(problem, "read", link->path);
    target[length] = '\0';
    return 0;
}

static int visit_entries(DIR *entries, const struct place *folder, place_visit *visit,
                         void *context, bool is_strict, struct problem *problem) {
    auto_place child = PLACE_NONE;
    for (const struct dirent *entry; (errno = 0, entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        bool is_found = place_child(&child, folder, entry->d_name) == 0;
        if (!is_found && is_strict)
            return problem_from_errno(problem, "read", child.path);
        int result = is_found && child.file >= 0 ? visit(&child, context, problem) : 0;
        if (result)
            return result;
    }
    return errno ? problem_from_errno(problem, "read", folder->path) : 0;
}

static int visit_folder(const struct place *folder, place_visit *visit, void *context,
                        bool is_strict, struct problem *problem) {
    DIR *entries = opendir(place_alias(folder).path);
    if (!entries)
        return problem_from_errno(problem, "read", folder->path);
    int result = visit_entries(entries, folder, visit, context, is_strict, problem);
    closedir(entries);
    return result;
}

int place_each_child(const struct place *folder, place_visit *visit, void *context,
                     struct problem *problem) {
    return visit_folder(folder, visit, context, true, problem);
}

int place_each_reachable_child(const struct place *folder, place_visit *visit, void *context,
                               struct problem *problem) {
    return visit_folder(folder, visit, context, false, problem);
}

static int remove_child(struct place *child, void *context, struct problem *problem) {
    place_remove(child);
    return 0;
}

void place_remove(struct place *place) {
    struct problem ignored;
    bool is_folder = place_is(place, S_IFDIR);
    int cause = errno;
    if (is_folder)
        place_each_child(place, remove_child, NULL, &ignored);
    if (place->file >= 0)
        unlinkat(place->folder, place->name, is_folder ? AT_REMOVEDIR : 0);
    descriptor_close(&place->file);
    errno = cause;
}
