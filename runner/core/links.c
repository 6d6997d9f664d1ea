#include "runner/core/links.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/wire/paths.h"
#include "runner/core/handover.h"
#include "runner/core/loop.h"

// Moves a stream's bulk between a link's pipes and a job's, without copying it through the runner.
// Whatever cannot go at once takes the usual way, through a buffer.

static size_t splice_some(int from, int to, size_t length) {
    ssize_t moved = splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK);
    return moved > 0 ? (size_t)moved : 0;
}

// `input` holds `start`, the start of a request, whose rest is arriving in the pipe `from`. Its
// last value goes on to the pipe `to`, and the request is shortened by as much. Returns whether
// anything was taken from `from`.
static bool splice_input(struct wire_out *input, const struct wire_start *start, int from, int to) {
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
// Takes this many bytes that wait in the pipe `from`. They go to the pipe `to`, which may be -1, as
// long as the outbox has nothing before them; and else into the outbox.
static void splice_output(struct backlog *outbox, int from, int to, size_t length) {
    static int between[2] = { -1, -1 };
    if (between[0] < 0)
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, between);
    for (size_t piece; length && (piece = splice_some(from, between[0], length)); length -= piece) {
        size_t sent = to >= 0 && !backlog_size(outbox) ? splice_some(between[1], to, piece) : 0;
        read_into(outbox, between[1], piece - sent);
    }
    read_into(outbox, from, length);
}

enum { MAX_LINKS = 32, READ_AT_ONCE = 256 * 1024 };
enum { USUAL_PIPE = 64 * 1024, WIDE_PIPE = 512 * 1024 };

struct link {
    struct link *next;
    int socket, in, out;
    bool in_is_wide, out_is_wide;
    struct wire_out input;
    struct backlog output;
};

static const struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = PATH_SOCKET };
static int listener = -1;
static struct link *links;
static struct link_handlers handlers;

int links_lend_stdio(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    // PID 1 may have been started a moment ago.
    for (int tries = 0; connect(fd, (const struct sockaddr *)&address, sizeof address) < 0;
         tries++) {
        if (tries == 200) {
            perror("the runner does not answer on " PATH_SOCKET);
            return 1;
        }
        usleep(5000);
    }
    if (!handover_send(fd, (int[]){ STDIN_FILENO, STDOUT_FILENO }, 2,
                       (struct wire_view){ "", 1 })) {
        perror("cannot reach the runner");
        return 1;
    }
    // The Engine ends the stream when this process ends.
    return read(fd, &(char){ 0 }, 1) < 0;
}

static void hang_up(struct link *link) {
    descriptor_close(&link->socket);
    descriptor_close(&link->in);
    descriptor_close(&link->out);
}

// The first message brings the descriptors; anything after it means that the exec is gone.
static void on_socket(void *owner) {
    struct link *link = owner;
    int stdio[2];
    if (link->in >= 0 || handover_receive(link->socket, stdio, 2, &(char){ 0 }, 1) < 0) {
        hang_up(link);
        return;
    }
    link->in = stdio[0];
    link->out = stdio[1];
    fcntl(link->in, F_SETFL, O_NONBLOCK);
    fcntl(link->out, F_SETFL, O_NONBLOCK);
    handlers.greet(&link->output);
}

bool links_serve_input(struct wire_out *input, struct backlog *outbox,
                       const struct link_handlers *given) {
    size_t used = 0;
    struct wire_frame frame;
    long size;
    while ((size = wire_read_frame(input->data + used, input->length - used, WIRE_MAX_REQUEST,
                                   &frame)) > 0) {
        given->handle((struct sender){ outbox, frame.number }, &frame);
        used += (size_t)size;
    }
    wire_drop(input, used);
    return size == 0;
}

// A stream's input need not wait for the rest of its request. Returns whether any was read.
static bool pass_input_on(struct link *link) {
    struct wire_start start;
    if (!handlers.find_stdin || !wire_read_start(link->input.data, link->input.length, &start) ||
        start.tag != TAG_STDIN)
        return false;
    int to = handlers.find_stdin(&link->output, &start.frame);
    return to >= 0 && splice_input(&link->input, &start, link->in, to);
}

static void on_input(void *owner) {
    struct link *link = owner;
    struct wire_out *input = &link->input;
    size_t room = input->length ? READ_AT_ONCE : PIPE_BUF;
    wire_reserve(input, room); // which also keeps the pipe wide
    bool has_ended = false;
    if (!pass_input_on(link)) {
        ssize_t got = read(link->in, input->data + input->length, room);
        input->length += got > 0 ? (size_t)got : 0;
        has_ended = got == 0 || (got < 0 && errno != EAGAIN);
    }
    if (!links_serve_input(input, &link->output, &handlers) || has_ended)
        hang_up(link);
}

static void on_writable(void *owner) {
    struct link *link = owner;
    if (!backlog_flush(&link->output, link->out))
        hang_up(link);
}

void links_splice(struct backlog *outbox, int from, size_t length) {
    struct link *link = links;
    while (link && &link->output != outbox)
        link = link->next;
    if (link)
        on_writable(link);
    splice_output(outbox, from, link ? link->out : -1, length);
}

static void on_connection(void *unused) {
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    size_t count = 0;
    for (const struct link *link = links; link; link = link->next)
        count++;
    struct link *link = fd >= 0 && count < MAX_LINKS ? malloc(sizeof *link) : NULL;
    if (!link) {
        descriptor_close(&fd);
        return;
    }
    *link = (struct link){ .next = links, .socket = fd, .in = -1, .out = -1 };
    links = link;
}

int links_open(struct link_handlers given) {
    handlers = given;
    unlink(PATH_SOCKET);
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return listen(listener, MAX_LINKS);
}

// A wide pipe spares the Engine and us a wake-up for each 64 KiB. It counts against a quota that
// root in the app shares, so it lasts only as long as our own large buffer does.
static void fit_pipe(int fd, const struct wire_out *bytes, bool *is_wide) {
    bool wants_wide = bytes->capacity > USUAL_PIPE;
    if (wants_wide != *is_wide &&
        (fcntl(fd, F_SETPIPE_SZ, wants_wide ? WIDE_PIPE : USUAL_PIPE) >= 0 || wants_wide))
        *is_wide = wants_wide;
}

static void watch(struct link *link) {
    loop_shrink(&link->input);
    loop_shrink(&link->output.bytes);
    fit_pipe(link->in, &link->input, &link->in_is_wide);
    fit_pipe(link->out, &link->output.bytes, &link->out_is_wide);
    loop_watch(&link->socket, POLLIN, on_socket, link);
    if (!reply_is_congested(&link->output) &&
        !(handlers.is_busy && handlers.is_busy(&link->output)))
        loop_watch(&link->in, POLLIN, on_input, link);
    if (backlog_size(&link->output))
        loop_watch(&link->out, POLLOUT, on_writable, link);
}

void links_turn(void) {
    loop_watch(&listener, POLLIN, on_connection, NULL);
    for (struct link **at = &links, *link; (link = *at);) {
        bool was_congested = reply_is_congested(&link->output);
        on_writable(link);
        if (was_congested && !reply_is_congested(&link->output))
            loop_wake_at(0);
        if (link->socket >= 0) {
            watch(link);
            at = &link->next;
            continue;
        }
        *at = link->next;
        handlers.drop(&link->output);
        wire_free(&link->input);
        wire_free(&link->output.bytes);
        free(link);
        loop_wake_at(0);
    }
}
