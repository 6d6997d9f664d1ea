#include "runner/tasks/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int read_bytes(const struct place *place, struct wire_out *out, struct problem *problem) {
    size_t size = (size_t)place->status.st_size;
    auto_fd fd = place_open(place, O_RDONLY | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : pread(fd, wire_extend(out, size), size, 0);
    if (got < 0)
        return problem_from_errno(problem, "read", place->path);
    out->length = (size_t)got;
    return 0;
}

int whole_file_read(const struct place *place, const struct wide *wide, struct wire_out *out,
                    struct problem *problem) {
    errno = ENOENT;
    if (place->file < 0)
        return problem_from_errno(problem, "write", place->path);
    if (place->status.st_size > WIRE_MAX_EDITED && wide)
        return problem_set(problem, PROBLEM_TOO_LARGE,
                           "%.250s is in %s and over 8 MiB; use a command, with iconv -f %s",
                           place->path, wide->name, wide->name);
    if (place->status.st_size > WIRE_MAX_EDITED)
        return problem_set(problem, PROBLEM_TOO_LARGE,
                           "%.250s is over 8 MiB; edit it with a command", place->path);
    auto_wire bytes = { 0 };
    if (read_bytes(place, wide ? &bytes : out, problem) < 0)
        return -1;
    if (wide && wide_decode(wide, wire_written(&bytes), out) < 0)
        return problem_set(problem, PROBLEM_INVALID,
                           "%.250s begins as %s, but is no valid text. Encoding \"base64\" reads "
                           "and writes its bytes",
                           place->path, wide->name);
    return 0;
}
