#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/files/place.h"
#include "common/files/search.h"
#include "runner/app/confine.h"
#include "runner/core/loop.h"
#include "runner/tasks/files.h"
#include "runner/tasks/whole_file.h"

enum { MAX_ENTRIES = 1000, SEARCHED_AT_ONCE = 256 * 1024, LONGEST_SEARCH_MS = 7000 };

static const char *kind_of(mode_t mode) {
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "link" : "other";
}

// A negative one counts from the end.
static int64_t start_of(struct wire_view request, int64_t size, struct wire_out *reply) {
    int64_t offset = wire_number(request, TAG_OFFSET);
    offset = offset < -size ? 0 : offset < 0 ? size + offset : offset > size ? size : offset;
    wire_put_number(reply, TAG_SIZE, size);
    wire_put_number(reply, TAG_OFFSET, offset);
    return offset;
}

static void put_status(const struct stat *status, struct wire_out *reply) {
    wire_put_text(reply, TAG_KIND, kind_of(status->st_mode));
    wire_put_number(reply, TAG_MODE, status->st_mode);
    wire_put_number(reply, TAG_UID, status->st_uid);
    wire_put_number(reply, TAG_GID, status->st_gid);
}

// One that cannot be looked up, such as a dead mount, is left out.
static void list_entry(const struct place *folder, const char *name, struct wire_out *reply) {
    auto_place entry = PLACE_NONE;
    if (place_child(&entry, folder, name) < 0 || entry.file < 0)
        return;
    size_t item = wire_open(reply, TAG_ITEM);
    wire_put_text(reply, TAG_PATH, name);
    put_status(&entry.status, reply);
    wire_put_number(reply, TAG_SIZE, place_is(&entry, S_IFREG) ? entry.status.st_size : 0);
    wire_close(reply, item);
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int list_folder(const struct place *folder, struct wire_view request,
                       struct wire_out *reply) {
    struct dirent **entries;
    int count = scandir(place_alias(folder).path, &entries, NULL, by_name), kept = 0;
    if (count < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            (!wire_has(request, TAG_CONTAINS) ||
             search_matches(wire_get(request, TAG_CONTAINS),
                            (struct wire_view){ name, strlen(name) })))
            entries[kept++] = entries[i];
        else
            free(entries[i]);
    }
    int64_t start = start_of(request, kept, reply), end = MIN(start + MAX_ENTRIES, kept);
    for (int i = 0; i < kept; i++) {
        if (i >= start && i < end)
            list_entry(folder, entries[i]->d_name, reply);
        free(entries[i]);
    }
    free(entries);
    wire_put_number(reply, TAG_NEXT, end);
    return 0;
}

// The gateway masks secrets, for which it must see around what it shows. So an ITEM holds the DATA
// from an OFFSET, of which the part from NEXT on is what was asked for.
static int put_excerpt(int fd, int64_t start, size_t length, int64_t before,
                       struct wire_out *reply) {
    int64_t offset = MAX(start - before, 0);
    size_t most = length + (size_t)(start - offset), item = wire_open(reply, TAG_ITEM);
    wire_put_number(reply, TAG_OFFSET, offset);
    wire_put_number(reply, TAG_NEXT, start);
    size_t field = wire_open(reply, TAG_DATA);
    ssize_t got = pread(fd, wire_extend(reply, most), most, offset);
    reply->length -= most - (got > 0 ? (size_t)got : 0);
    wire_close(reply, field);
    wire_close(reply, item);
    return got < 0 ? -1 : 0;
}

struct search {
    int fd;
    const char *piece;
    int64_t offset, margin;
    struct wire_out *reply;
};

// A piece may begin within a line.
static bool take_line(void *owner, struct wire_view line) {
    const struct search *search = owner;
    int64_t start = search->offset + (line.data - search->piece);
    return search->reply->length < WIRE_MAX_READ &&
           put_excerpt(search->fd, start, line.length,
                       line.data == search->piece ? search->margin : 0, search->reply) == 0;
}

// A small file goes whole. A line of a key is known as one only by those before it.
static int search_file(int fd, off_t size, struct wire_view request, struct wire_out *reply) {
    static char piece[SEARCHED_AT_ONCE];
    struct search search = { fd, piece, start_of(request, size, reply),
                             wire_count(request, TAG_MARGIN, WIRE_MAX_READ / 4), reply };
    if (size <= (off_t)sizeof piece) {
        wire_put_number(reply, TAG_NEXT, size);
        return put_excerpt(fd, search.offset, (size_t)(size - search.offset), size, reply);
    }
    int64_t end_ms = loop_now_ms() + LONGEST_SEARCH_MS;
    ssize_t got = 0;
    for (bool goes_on = true; goes_on && search.offset < size && loop_now_ms() < end_ms &&
                              (got = pread(fd, piece, sizeof piece, search.offset)) > 0;) {
        const char *last = search.offset + got < size ? memrchr(piece, '\n', (size_t)got) : NULL;
        struct wire_view lines = { piece, last ? (size_t)(last + 1 - piece) : (size_t)got };
        size_t done = search_lines(lines, wire_get(request, TAG_CONTAINS), take_line, &search);
        goes_on = done == lines.length;
        search.offset += (int64_t)done;
    }
    wire_put_number(reply, TAG_NEXT, search.offset);
    return got < 0 ? -1 : 0;
}

// Without a MARGIN, there is just the DATA.
static int read_range(int fd, off_t size, struct wire_view request, struct wire_out *reply) {
    int64_t offset = start_of(request, size, reply),
            margin = wire_count(request, TAG_MARGIN, WIRE_MAX_READ / 4);
    size_t most = (size_t)wire_count(request, TAG_MAX, WIRE_MAX_READ);
    if (margin)
        return put_excerpt(fd, offset, most + (size_t)margin, margin, reply);
    size_t field = wire_open(reply, TAG_DATA);
    ssize_t got = pread(fd, wire_extend(reply, most), most, offset);
    reply->length -= most - (got > 0 ? (size_t)got : 0);
    wire_close(reply, field);
    return got < 0 ? -1 : 0;
}

static int read_link(const struct place *place, struct wire_out *reply, struct problem *problem) {
    char target[PATH_MAX];
    if (place_read_link(place, target, problem) < 0)
        return -1;
    wire_put_text(reply, TAG_LINK, target);
    return 0;
}

static int identify(const struct place *place, struct wire_out *reply) {
    char inode[40];
    snprintf(inode, sizeof inode, "%jx-%jx", (uintmax_t)place->status.st_dev,
             (uintmax_t)place->status.st_ino);
    wire_put_text(reply, TAG_INODE, inode);
    wire_put_number(reply, TAG_REPLACED, !place->status.st_nlink);
    wire_put_number(reply, TAG_CREATED_US, place_created_us(place));
    return 0;
}

static int read_file(const struct place *place, struct wire_view request, struct wire_out *reply,
                     struct problem *problem) {
    const struct wide *wide = wide_of_file(place);
    bool converts = wide && wire_number(request, TAG_AS_TEXT);
    auto_wire text = { 0 };
    wire_put_text(reply, TAG_ENCODING, wide ? wide->name : NULL);
    if (converts && whole_file_read(place, wide, &text, problem) < 0)
        return -1;
    auto_fd fd =
        converts ? memfd_create("text", MFD_CLOEXEC) : place_open(place, O_RDONLY | O_NONBLOCK);
    off_t size = converts ? (off_t)text.length : place->status.st_size;
    if (fd < 0 || descriptor_write(fd, text.data, text.length) < 0 ||
        (wire_has(request, TAG_CONTAINS) ? search_file : read_range)(fd, size, request, reply) < 0)
        return problem_from_errno(problem, "read", place->path);
    return 0;
}

static int read_place(const struct place *place, struct wire_view request, struct wire_out *reply,
                      struct problem *problem) {
    if (!place_is(place, S_IFREG) && !place_is(place, S_IFDIR))
        return problem_set(problem, PROBLEM_INVALID,
                           "%.250s is neither a regular file nor a directory", place->path);
    // With no MAX, the gateway only asks where the path leads.
    if (!wire_has(request, TAG_MAX))
        return identify(place, reply);
    if (place_is(place, S_IFDIR))
        return list_folder(place, request, reply) < 0
                   ? problem_from_errno(problem, "read", place->path)
                   : 0;
    return read_file(place, request, reply, problem);
}

// How far a path got says what a withheld mount holds, so a failure there is refused too.
static int find_in_app(struct place *place, const struct place_request *wanted,
                       struct wire_view request, struct problem *problem) {
    struct confinement confinement;
    if (wire_has(request, TAG_READABLE) && wanted->root_length != 1)
        return problem_set(problem, PROBLEM_INVALID, "a confined read follows no link");
    int result = confine_enter(&confinement, request, problem);
    if (result == 0) {
        result = place_resolve(place, wanted, problem);
        result = confine_check(&confinement, place, problem) < 0 ? -1 : result;
    }
    mountinfo_free(&confinement.mounts);
    return result;
}

int files_read(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    char path[PATH_MAX];
    struct place_request wanted = { .verb = "read", .stops_at_link = wire_has(request, TAG_ROOT) };
    auto_place place = PLACE_NONE;
    if (place_read_request(&wanted, path, request, problem) < 0 ||
        (wire_number(request, TAG_IN_APP) ? find_in_app(&place, &wanted, request, problem)
                                          : place_resolve(&place, &wanted, problem)) < 0)
        return -1;
    errno = ENOENT;
    if (place.file < 0)
        return problem_from_errno(problem, "read", path);
    wire_put_text(reply, TAG_PATH, place.path);
    put_status(&place.status, reply);
    if (place_is(&place, S_IFLNK))
        return read_link(&place, reply, problem);
    return read_place(&place, request, reply, problem) < 0 ? -1 : 0;
}
