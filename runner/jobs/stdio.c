#include "runner/jobs/stdio.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

// Pipes count against a quota that root in the app shares, so ours stay well below the largest.
enum { LARGEST_PIPE = 1 << 20, STREAM_PIPE = 256 * 1024, MAX_QUEUED_INPUT = 8 << 20 };

static int open_terminal(struct streams *streams, int theirs[3]) {
    int master = streams->out[0].fd = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0 || (streams->in = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    for (int i = 0; i < 3; i++)
        if ((theirs[i] = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return -1;
    return 0;
}

static int open_pipe(int *ours, int *theirs, bool we_read, bool large) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[!we_read];
    *theirs = ends[we_read];
    if (large)
        fcntl(*ours, F_SETPIPE_SZ, STREAM_PIPE);
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int open_pipes(struct streams *streams, struct wire_view request, int theirs[3]) {
    bool large = streams->out[0].lossless;
    if (open_pipe(&streams->out[0].fd, &theirs[1], true, large) < 0 ||
        open_pipe(&streams->out[1].fd, &theirs[2], true, false) < 0)
        return -1;
    // Some programs read an empty pipe in place of their files.
    if (wire_number(request, TAG_CLOSE_STDIN) && !wire_get(request, TAG_STDIN).length)
        return theirs[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return open_pipe(&streams->in, &theirs[0], false, large);
}

static void resize(const struct streams *streams, struct wire_view request) {
    struct winsize size = { .ws_row = (uint16_t)wire_count(request, TAG_ROWS, UINT16_MAX),
                            .ws_col = (uint16_t)wire_count(request, TAG_COLUMNS, UINT16_MAX) };
    if (streams->is_terminal && size.ws_row)
        ioctl(streams->out[0].fd, TIOCSWINSZ, &size);
}

int streams_open(struct streams *streams, struct wire_view request, int theirs[3],
                 struct problem *problem) {
    struct stream closed = { .fd = -1, .lossless = wire_number(request, TAG_LOSSLESS) };
    *streams = (struct streams){ .in = -1,
                                 .is_terminal = wire_number(request, TAG_TERMINAL),
                                 .out = { closed, closed } };
    theirs[0] = theirs[1] = theirs[2] = -1;
    if ((streams->is_terminal ? open_terminal(streams, theirs)
                              : open_pipes(streams, request, theirs)) < 0)
        return problem_from_errno(problem, "open the streams of", "the command");
    resize(streams, request);
    return 0;
}

void streams_close_input(struct streams *streams) {
    loop_close(&streams->in);
    wire_free(&streams->input.bytes);
    streams->input.sent = 0;
}

static void feed(void *owner) {
    struct streams *streams = owner;
    if (!backlog_flush(&streams->input, streams->in) ||
        (streams->closing_input && !backlog_size(&streams->input)))
        streams_close_input(streams);
}

int streams_act(struct streams *streams, struct wire_view request, struct problem *problem) {
    resize(streams, request);
    struct wire_view data = wire_get(request, TAG_STDIN);
    if (data.length && (streams->in < 0 || streams->closing_input))
        return problem_set(problem, PROBLEM_INVALID,
                           "the job's stdin is closed; only a running background job takes input");
    if (backlog_size(&streams->input) + data.length > MAX_QUEUED_INPUT)
        return problem_set(problem, PROBLEM_TOO_MANY,
                           "the job has 8 MiB of input that it has not read; wait until it does");
    wire_append(&streams->input.bytes, data.data, data.length);
    if (data.length)
        streams->is_within_line = data.data[data.length - 1] != '\n';
    if (wire_number(request, TAG_CLOSE_STDIN) && streams->in >= 0) {
        streams->closing_input = true;
        // Within a line, the first Ctrl-D only hands that line over.
        if (streams->is_terminal)
            wire_append(&streams->input.bytes, "\004\004", streams->is_within_line ? 2 : 1);
    }
    feed(streams);
    return 0;
}

static size_t room(const struct stream *stream) {
    return OUTPUT_RING - (stream->lossless ? stream->output.total - stream->taken : 0);
}

void stream_note_taken(struct stream *stream, uint64_t up_to) {
    if (!room(stream))
        loop_wake_at(0); // its pipe is not watched in this turn
    stream->taken = up_to;
}

static void collect(void *owner) {
    struct stream *stream = owner;
    long got = output_read(&stream->output, stream->fd, room(stream));
    stream->owed -= got > 0 && (size_t)got < stream->owed ? (size_t)got : stream->owed;
    if (got == 0 || (got < 0 && errno != EAGAIN))
        loop_close(&stream->fd);
}

void streams_turn(struct streams *streams) {
    for (struct stream *stream = streams->out; stream < streams->out + 2; stream++) {
        while (stream->owed && room(stream))
            collect(stream);
        if (room(stream))
            loop_watch(&stream->fd, POLLIN, collect, stream);
    }
    loop_shrink(&streams->input.bytes);
    if (backlog_size(&streams->input))
        loop_watch(&streams->in, POLLOUT, feed, streams);
}

void streams_note_exit(struct streams *streams) {
    for (struct stream *stream = streams->out; stream < streams->out + 2; stream++)
        stream->owed = stream->fd >= 0 ? LARGEST_PIPE : 0;
}

bool streams_is_drained(const struct streams *streams) {
    return !streams->out[0].owed && !streams->out[1].owed;
}

void streams_detach(struct streams *streams) {
    streams->out[0].lossless = streams->out[1].lossless = false;
    streams_close_input(streams);
    if (streams->is_terminal) {
        loop_close(&streams->out[0].fd);
        streams->out[0].owed = 0;
    }
}

void streams_free(struct streams *streams) {
    streams_close_input(streams);
    for (struct stream *stream = streams->out; stream < streams->out + 2; stream++) {
        loop_close(&stream->fd);
        output_free(&stream->output);
    }
}
