#include "runner/chores/project_files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/files/replace.h"

static int read_whole(struct wire_view file, size_t most, struct place *place,
                      struct wire_out *content, struct problem *problem) {
    char path[PATH_MAX];
    struct place_request request = { .verb = "read" };
    if (place_read_request(&request, path, file, problem) < 0 ||
        place_resolve(place, &request, problem) < 0)
        return -1;
    if (!place_is(place, S_IFREG))
        return problem_set(problem, PROBLEM_NOT_FOUND, "there is no file %.400s", path);
    size_t size = (size_t)place->status.st_size;
    if (size > most)
        return problem_set(problem, PROBLEM_TOO_LARGE, "%.400s has more than %zu KiB", path,
                           most >> 10);
    auto_fd fd = place_open(place, O_RDONLY);
    errno = ESTALE;
    return fd < 0 || read(fd, wire_extend(content, size), size) != (ssize_t)size
               ? problem_from_errno(problem, "read", path)
               : 0;
}

int project_files_read(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    auto_place place = PLACE_NONE;
    auto_wire content = { 0 };
    if (read_whole(request, (size_t)wire_count(request, TAG_MAX, WIRE_MAX_READ), &place, &content,
                   problem) < 0)
        return -1;
    wire_put(reply, TAG_DATA, content.data, content.length);
    return 0;
}

static int swap(struct wire_view file, enum wire_tag from, enum wire_tag to, bool writes,
                struct problem *problem) {
    auto_place place = PLACE_NONE;
    auto_wire content = { 0 };
    if (read_whole(file, WIRE_MAX_READ, &place, &content, problem) < 0)
        return -1;
    if (wire_equal(wire_written(&content), wire_get(file, to)))
        return 0;
    if (!wire_equal(wire_written(&content), wire_get(file, from)))
        return problem_set(problem, PROBLEM_CONFLICT, "someone else has changed %.400s meanwhile",
                           place.path);
    // A container may have the file mounted, and would go on seeing one that was renamed over.
    struct replacement replacement = { wire_get(file, to), .is_edit = true,
                                       .is_in_place = wire_number(file, TAG_SHARED) };
    return writes ? replace_file(&place, &replacement, problem) : 0;
}

int project_files_rewrite(struct wire_view request, struct problem *problem) {
    wire_each (file, request, TAG_ITEM)
        if (swap(file, TAG_OLD_DATA, TAG_DATA, false, problem) < 0)
            return -1;
    wire_each (file, request, TAG_ITEM) {
        if (swap(file, TAG_OLD_DATA, TAG_DATA, true, problem) == 0)
            continue;
        wire_each (written, request, TAG_ITEM)
            swap(written, TAG_DATA, TAG_OLD_DATA, true, &(struct problem){ 0 });
        return -1;
    }
    return 0;
}
