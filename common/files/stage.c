#include "common/files/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/replace.h"

#define TOP "new"
#define INODES "inodes"

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_in(struct stage *stage, const struct place *parent) {
    if (place_child(&stage->folder, parent, replace_hidden_name().text) < 0 ||
        mkdirat(stage->folder.folder, stage->folder.name, 0700) < 0 ||
        place_refresh(&stage->folder) < 0 || mkdirat(stage->folder.file, INODES, 0700) < 0)
        return -1;
    stage->inodes = open_folder(stage->folder.file, INODES);
    return stage->inodes;
}

int stage_open(struct stage *stage, const struct place *target, struct problem *problem) {
    struct place beside = { .file = target->folder };
    snprintf(beside.path, sizeof beside.path, "%.*s",
             (int)(strrchr(target->path, '/') - target->path), target->path);
    if (open_in(stage, place_is(target, S_IFDIR) ? target : &beside) >= 0)
        return 0;
    place_remove(&stage->folder);
    if (target->file < 0 || (errno != EACCES && errno != EPERM && errno != EROFS))
        return problem_from_errno(problem, "write", target->path);
    auto_place temporary = PLACE_NONE;
    const char *chosen = getenv("TMPDIR");
    struct place_request request = { chosen && *chosen == '/' ? chosen : "/tmp", .verb = "write",
                                     .is_local = true };
    if (place_resolve(&temporary, &request, problem) < 0)
        return -1;
    return open_in(stage, &temporary) < 0 ? problem_from_errno(problem, "write", request.path) : 0;
}

static bool copy_name(char name[NAME_MAX + 1], struct wire_view given) {
    if (!given.length || given.length > NAME_MAX || memchr(given.data, '/', given.length) ||
        memchr(given.data, '\0', given.length) || wire_is(given, ".") || wire_is(given, ".."))
        return false;
    snprintf(name, NAME_MAX + 1, "%.*s", (int)given.length, given.data);
    return true;
}

static int make_file(const struct stage *stage, int parent, struct stage_entry *entry,
                     struct wire_view fields, mode_t mode) {
    char inode[NAME_MAX + 1];
    bool is_shared = copy_name(inode, wire_get(fields, TAG_INODE));
    if (is_shared && linkat(stage->inodes, inode, parent, entry->name, 0) == 0)
        return 0;
    if (is_shared && errno != ENOENT)
        return -1;
    entry->fd = openat(parent, entry->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (entry->fd < 0)
        return -1;
    // Some file systems, such as FAT, have no modes.
    fchmod(entry->fd, mode | S_IRUSR);
    return is_shared ? linkat(parent, entry->name, stage->inodes, inode, 0) : 0;
}

static int make_folder(int parent, struct stage_entry *entry, mode_t mode) {
    entry->is_folder = true;
    if (mkdirat(parent, entry->name, mode | S_IRWXU) < 0)
        return -1;
    entry->fd = openat(parent, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return entry->fd < 0 ? -1 : 0;
}

static int make_link(int parent, const char *name, struct wire_view fields) {
    char *target = wire_text(fields, TAG_LINK);
    int result = symlinkat(target, parent, name);
    free(target);
    return result;
}

static int make_entry(const struct stage *stage, int parent, struct stage_entry *entry,
                      struct wire_view fields) {
    struct wire_view kind = wire_get(fields, TAG_KIND);
    mode_t mode = (mode_t)wire_number(fields, TAG_MODE) & (S_ISVTX | 0777) & ~stage->umask;
    if (wire_is(kind, "file"))
        return make_file(stage, parent, entry, fields, mode & 0777);
    if (wire_is(kind, "directory"))
        return make_folder(parent, entry, mode);
    if (wire_is(kind, "link") && stage->depth > 1)
        return make_link(parent, entry->name, fields);
    if (wire_is(kind, "fifo") && stage->depth > 1)
        return mkfifoat(parent, entry->name, mode);
    errno = EPROTO;
    return -1;
}

static int refuse_frame(struct problem *problem) {
    return problem_set(problem, PROBLEM_INVALID,
                       "what arrived is not a copy that sidebox made, so nothing was changed");
}

static int fail_to_store(const struct stage *stage, const struct stage_entry *entry,
                         struct problem *problem) {
    if (errno == EPROTO)
        return refuse_frame(problem);
    return problem_from_errno(problem, "store", entry == stage->open ? "the copy" : entry->name);
}

static int take_entry(struct stage *stage, const struct stage_entry *parent,
                      struct wire_view fields, struct problem *problem) {
    if ((parent && !parent->is_folder) || stage->depth == BUNDLE_MAX_DEPTH)
        return refuse_frame(problem);
    struct stage_entry *entry = &stage->open[stage->depth++];
    *entry = (struct stage_entry){ .fd = -1,
                                   .has_mtime = wire_has(fields, TAG_MTIME),
                                   .mtime = wire_number(fields, TAG_MTIME),
                                   .name = TOP };
    if (parent && !copy_name(entry->name, wire_get(fields, TAG_NAME)))
        return refuse_frame(problem);
    return make_entry(stage, parent ? parent->fd : stage->folder.file, entry, fields) < 0
               ? fail_to_store(stage, entry, problem)
               : 0;
}

static int end_entry(struct stage *stage, struct stage_entry *entry, struct problem *problem) {
    stage->depth--;
    if (entry->fd < 0)
        return 0;
    if (entry->has_mtime)
        futimens(entry->fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { entry->mtime } });
    // With the writing begun, the syncs before the first rename have little to wait for.
    if (!entry->is_folder)
        sync_file_range(entry->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    // On NFS, this is when a full disk shows.
    return close(entry->fd) < 0 ? fail_to_store(stage, entry, problem) : 0;
}

static int add_hole(int fd, int64_t size) {
    off_t end = lseek(fd, size, SEEK_CUR);
    return end < 0 ? -1 : ftruncate(fd, end);
}

int stage_take(struct stage *stage, const struct wire_frame *frame, struct problem *problem) {
    struct stage_entry *latest = stage->depth ? &stage->open[stage->depth - 1] : NULL;
    if (frame->type == WIRE_ENTRY)
        return take_entry(stage, latest, frame->fields, problem);
    if (frame->type == WIRE_END && latest)
        return end_entry(stage, latest, problem);
    if ((frame->type != WIRE_CONTENT && frame->type != WIRE_HOLE) || !latest || latest->is_folder ||
        latest->fd < 0)
        return refuse_frame(problem);
    int result = frame->type == WIRE_HOLE
                     ? add_hole(latest->fd, wire_count(frame->fields, TAG_SIZE, INT64_MAX))
                     : descriptor_write(latest->fd, frame->fields.data, frame->fields.length);
    return result < 0 ? fail_to_store(stage, latest, problem) : 0;
}

int stage_finish(struct stage *stage, struct place *top, struct problem *problem) {
    if (place_child(top, &stage->folder, INODES) == 0)
        place_remove(top);
    return place_child(top, &stage->folder, TOP) < 0
               ? problem_from_errno(problem, "read", stage->folder.path)
               : 0;
}

void stage_close(struct stage *stage) {
    while (stage->depth)
        descriptor_close(&stage->open[--stage->depth].fd);
    descriptor_close(&stage->inodes);
    place_remove(&stage->folder);
    place_close(&stage->folder);
}
