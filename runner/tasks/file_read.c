#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "files/place.h"
#include "runner/tasks/files.h"

enum { MAX_ENTRIES = 1000 };

struct listing {
    struct wire_out *reply;
    size_t count;
};

static const char *kind_of(mode_t mode) {
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "link" : "other";
}

static int list_entry(struct place *entry, void *context, struct problem *problem) {
    struct listing *listing = context;
    struct wire_out *reply = listing->reply;
    if (listing->count++ == MAX_ENTRIES) {
        wire_put_number(reply, TAG_MORE, true);
        return 1;
    }
    size_t item = wire_open(reply, TAG_ITEM);
    wire_put_text(reply, TAG_PATH, entry->name);
    wire_put_text(reply, TAG_KIND, kind_of(entry->status.st_mode));
    wire_put_number(reply, TAG_SIZE, place_is(entry, S_IFREG) ? entry->status.st_size : 0);
    wire_close(reply, item);
    return 0;
}

static int read_range(int fd, off_t size, struct wire_view request, struct wire_out *reply) {
    int64_t offset = wire_number(request, TAG_OFFSET);
    offset = offset < -size ? 0 : offset < 0 ? size + offset : offset > size ? size : offset;
    size_t most = (size_t)wire_count(request, TAG_MAX, WIRE_MAX_READ);
    wire_put_number(reply, TAG_SIZE, size);
    wire_put_number(reply, TAG_OFFSET, offset);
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

static int read_place(const struct place *place, struct wire_view request, struct wire_out *reply,
                      struct problem *problem) {
    if (!place_is(place, S_IFREG) && !place_is(place, S_IFDIR))
        return problem_set(problem, PROBLEM_INVALID,
                           "%.250s is neither a regular file nor a directory", place->path);
    // With no MAX, the gateway only asks where the path leads.
    if (!wire_has(request, TAG_MAX))
        return 0;
    if (place_is(place, S_IFDIR))
        return place_each_reachable_child(place, list_entry, &(struct listing){ reply }, problem);
    auto_fd fd = place_open(place, O_RDONLY | O_NONBLOCK);
    return fd < 0 || read_range(fd, place->status.st_size, request, reply) < 0
               ? problem_from_errno(problem, "read", place->path)
               : 0;
}

int files_read(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    char path[PATH_MAX];
    struct place_request wanted = { .verb = "read", .stops_at_link = wire_has(request, TAG_ROOT) };
    auto_place place = PLACE_NONE;
    if (place_read_request(&wanted, path, request, problem) < 0 ||
        place_resolve(&place, &wanted, problem) < 0)
        return -1;
    errno = ENOENT;
    if (place.file < 0)
        return problem_from_errno(problem, "read", path);
    wire_put_text(reply, TAG_PATH, place.path);
    wire_put_text(reply, TAG_KIND, kind_of(place.status.st_mode));
    if (place_is(&place, S_IFLNK))
        return read_link(&place, reply, problem);
    return read_place(&place, request, reply, problem) < 0 ? -1 : 0;
}
