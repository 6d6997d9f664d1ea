#include "common/files/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/files/bundle.h"

enum { USUAL_ENTRY_BYTES = 80, SEND_AT = 64 * 1024 };

struct packer {
    int fd, depth;
    struct wire_out out;
    void *inodes; // a tsearch tree of the files with several names that have been sent
};

struct estimate {
    int64_t bytes;
    int depth;
};

static int64_t size_without_holes(const struct place *file) {
    return MIN(file->status.st_size, (int64_t)file->status.st_blocks * 512);
}

static int add_size(struct place *place, void *context, struct problem *ignored) {
    struct estimate *estimate = context;
    estimate->bytes +=
        USUAL_ENTRY_BYTES + (place_is(place, S_IFREG) ? size_without_holes(place) : 0);
    if (place_is(place, S_IFDIR) && estimate->depth < BUNDLE_MAX_DEPTH) {
        estimate->depth++;
        place_each_child(place, add_size, estimate, ignored);
        estimate->depth--;
    }
    return 0;
}

int64_t pack_estimate(const struct place *source) {
    struct estimate estimate = { 0 };
    struct problem ignored;
    add_size((struct place *)source, &estimate, &ignored);
    return estimate.bytes;
}

static int send_from(struct packer *packer, size_t least, struct problem *problem) {
    if (packer->out.length < least)
        return 0;
    if (descriptor_write(packer->fd, packer->out.data, packer->out.length) < 0)
        return problem_from_errno(problem, "send", "the copy");
    packer->out.length = 0;
    return 0;
}

// A file in /sys is always shorter than it says, so its size has to have changed.
static bool has_shrunk(int fd, const struct place *file) {
    struct stat now;
    return fstat(fd, &now) == 0 && now.st_size < file->status.st_size;
}

// Sends up to `left` bytes from where the descriptor is. Returns 0 if the file ended sooner.
static int put_bytes(struct packer *packer, const struct place *file, int fd, int64_t left,
                     struct problem *problem) {
    struct wire_out *out = &packer->out;
    for (ssize_t got = 1; got && left; left -= got) {
        size_t most = left < BUNDLE_MAX_FRAME ? (size_t)left : BUNDLE_MAX_FRAME;
        size_t frame = wire_open_frame(out, 0, WIRE_CONTENT);
        got = read(fd, wire_extend(out, most), most);
        if (got < 0)
            return problem_from_errno(problem, "read", file->path);
        if (!got && !packer->depth && has_shrunk(fd, file))
            return problem_set(problem, PROBLEM_FAILED,
                               "%.250s shrank while it was read, so nothing was changed; try again",
                               file->path);
        out->length -= most - (size_t)got;
        wire_close_frame(out, frame);
        if (send_from(packer, SEND_AT, problem) < 0)
            return -1;
    }
    return !left;
}

// A file system that cannot tell its holes has none.
static int put_sparse(struct packer *packer, const struct place *file, int fd,
                      struct problem *problem) {
    int64_t size = file->status.st_size;
    int goes_on = 1;
    for (int64_t at = 0, end; goes_on > 0 && at < size; at = end) {
        int64_t data = lseek(fd, at, SEEK_DATA);
        data = data >= 0 ? MIN(data, size) : errno == ENXIO && !has_shrunk(fd, file) ? size : at;
        end = lseek(fd, data, SEEK_HOLE);
        end = end > data ? MIN(end, size) : size;
        if (data > at) {
            size_t frame = wire_open_frame(&packer->out, 0, WIRE_HOLE);
            wire_put_number(&packer->out, TAG_SIZE, data - at);
            wire_close_frame(&packer->out, frame);
        }
        lseek(fd, data, SEEK_SET);
        goes_on = put_bytes(packer, file, fd, end - data, problem);
    }
    return goes_on;
}

static int put_content(struct packer *packer, const struct place *file, struct problem *problem) {
    auto_fd fd = place_open(file, O_RDONLY);
    if (fd < 0)
        return problem_from_errno(problem, "read", file->path);
    if (place_is(file, S_IFREG) && size_without_holes(file) < file->status.st_size)
        return put_sparse(packer, file, fd, problem);
    // A live log must not keep its folder's copy from ending. What was named alone may be a pipe.
    bool is_cut = packer->depth || (place_is(file, S_IFREG) && file->status.st_size);
    return put_bytes(packer, file, fd, is_cut ? file->status.st_size : INT64_MAX, problem);
}

static int compare_inodes(const void *a, const void *b) {
    return strcmp(a, b);
}

// Returns whether the content has already been sent, under another name.
static bool put_inode(struct packer *packer, const struct stat *status) {
    char text[40];
    snprintf(text, sizeof text, "%jx-%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    wire_put_text(&packer->out, TAG_INODE, text);
    if (tfind(text, &packer->inodes, compare_inodes))
        return true;
    tsearch(wire_copy((struct wire_view){ text, strlen(text) }), &packer->inodes, compare_inodes);
    return false;
}

static int put_link(struct packer *packer, const struct place *link, struct problem *problem) {
    char target[PATH_MAX];
    if (place_read_link(link, target, problem) < 0)
        return -1;
    wire_put_text(&packer->out, TAG_LINK, target);
    return 0;
}

static const char *kind_of(const struct place *place, int depth) {
    return place_is(place, S_IFDIR)             ? "directory"
           : place_is(place, S_IFREG) || !depth ? "file"
           : place_is(place, S_IFLNK)           ? "link"
           : place_is(place, S_IFIFO)           ? "fifo"
                                                : NULL;
}

static place_visit put_entry;

static int put_children(struct packer *packer, const struct place *folder,
                        struct problem *problem) {
    if (packer->depth == BUNDLE_MAX_DEPTH - 1)
        return problem_set(problem, PROBLEM_TOO_LARGE,
                           "%.250s is %d folders deep; copy it in parts", folder->path,
                           BUNDLE_MAX_DEPTH);
    packer->depth++;
    int result = place_each_child(folder, put_entry, packer, problem);
    packer->depth--;
    return result;
}

static int put_entry(struct place *place, void *context, struct problem *problem) {
    struct packer *packer = context;
    struct wire_out *out = &packer->out;
    const char *kind = kind_of(place, packer->depth);
    if (!kind)
        return 0;
    bool has_content = strcmp(kind, "file") == 0;
    size_t frame = wire_open_frame(out, 0, WIRE_ENTRY);
    wire_put_text(out, TAG_NAME, packer->depth ? place->name : NULL);
    wire_put_text(out, TAG_KIND, kind);
    wire_put_number(out, TAG_MODE, place->status.st_mode & (S_ISVTX | 0777));
    if (!packer->depth)
        wire_put_number(out, TAG_SIZE, pack_estimate(place));
    if (packer->depth || place_is(place, S_IFDIR))
        wire_put_number(out, TAG_MTIME, place->status.st_mtime);
    if (packer->depth && has_content && place->status.st_nlink > 1)
        has_content = !put_inode(packer, &place->status);
    if (place_is(place, S_IFLNK) && put_link(packer, place, problem) < 0)
        return -1;
    wire_close_frame(out, frame);
    if ((has_content && put_content(packer, place, problem) < 0) ||
        (place_is(place, S_IFDIR) && put_children(packer, place, problem) < 0))
        return -1;
    wire_put_frame(out, 0, WIRE_END, (struct wire_view){ 0 });
    return send_from(packer, packer->depth ? SEND_AT : 0, problem);
}

int pack_write(const struct place *source, int fd, struct problem *problem) {
    errno = ENOENT;
    if (source->file < 0)
        return problem_from_errno(problem, "read", source->path);
    struct packer packer = { .fd = fd };
    int result = put_entry((struct place *)source, &packer, problem);
    tdestroy(packer.inodes, free);
    wire_free(&packer.out);
    return result;
}
