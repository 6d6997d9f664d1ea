#include "runner/core/splice.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

static size_t splice_some(int from, int to, size_t length) {
    ssize_t moved = splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK);
    return moved > 0 ? (size_t)moved : 0;
}

bool splice_input(struct wire_out *input, const struct wire_start *start, int from, int to) {
    // A pipe takes this little whole, or not at all.
    if (start->arrived.length > PIPE_BUF ||
        (start->arrived.length && write(to, start->arrived.data, start->arrived.length) < 0))
        return false;
    size_t moved = splice_some(from, to, start->missing), missing = start->missing - moved;
    input->length -= start->arrived.length;
    wire_store(input->data + input->length - 4, 4, missing);
    wire_store(input->data, 4, input->length - WIRE_HEADER + missing);
    return moved > 0;
}

// A job that reads its own stdout must not be able to cut a frame short, so zeroes fill any gap.
static void read_into(struct backlog *outbox, int from, size_t length) {
    char *rest = wire_extend(&outbox->bytes, length);
    for (ssize_t got; length && (got = read(from, rest, length)) > 0; length -= (size_t)got)
        rest += got;
    memset(rest, 0, length);
}

// From one pipe to another, bytes would stay the packets that their writer may have made them, and
// the Engine would lose parts of those. A socket in between makes them a stream, also with no copy.
void splice_output(struct backlog *outbox, int from, int to, size_t length) {
    static int between[2] = { -1, -1 };
    if (between[0] < 0)
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, between);
    for (size_t piece; length && (piece = splice_some(from, between[0], length)); length -= piece) {
        size_t sent = to >= 0 && !backlog_size(outbox) ? splice_some(between[1], to, piece) : 0;
        read_into(outbox, between[1], piece - sent);
    }
    read_into(outbox, from, length);
}
