#include "runner/jobs/stdio.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "runner/app/app.h"
#include "runner/core/links.h"

enum { LARGEST_PIPE = 1 << 20, MAX_QUEUED_INPUT = 8 << 20, WORTH_SPLICING = 16 * 1024 };

// Pipes count against a quota that root in the app shares, so only so many streams get wide ones.
enum { WIDE_PIPE = 512 * 1024, MAX_WIDE = 16 };
static size_t wide_count;

// A command in the app gets one of the app's terminals, so that it finds it in its own /dev.
static int open_terminal(struct stdio *stdio, struct wire_view request, int theirs[3]) {
    bool is_in_app = wire_number(request, TAG_IN_APP);
    const char *root = is_in_app ? app_root() : "";
    char path[64];
    snprintf(path, sizeof path, "%s%s", root, is_in_app ? "/dev/pts/ptmx" : "/dev/ptmx");
    int master = stdio->out[0].fd = open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0 || (stdio->in = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    snprintf(path, sizeof path, "%s%s", root, ptsname(master));
    for (int i = 0; i < 3; i++)
        if ((theirs[i] = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return -1;
    return 0;
}

static int open_pipe(int *ours, int *theirs, bool we_read, bool is_wide) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[!we_read];
    *theirs = ends[we_read];
    if (is_wide)
        fcntl(*ours, F_SETPIPE_SZ, WIDE_PIPE);
    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int open_pipes(struct stdio *stdio, struct wire_view request, int theirs[3]) {
    stdio->is_wide = stdio->out[0].lossless && wide_count < MAX_WIDE;
    wide_count += stdio->is_wide;
    if (open_pipe(&stdio->out[0].fd, &theirs[1], true, stdio->is_wide) < 0 ||
        open_pipe(&stdio->out[1].fd, &theirs[2], true, false) < 0)
        return -1;
    // Some programs read an empty pipe in place of their files.
    if (wire_number(request, TAG_CLOSE_STDIN) && !wire_get(request, TAG_STDIN).length)
        return theirs[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return open_pipe(&stdio->in, &theirs[0], false, stdio->is_wide);
}

static void resize(const struct stdio *stdio, struct wire_view request) {
    struct winsize size = { .ws_row = (uint16_t)wire_count(request, TAG_ROWS, UINT16_MAX),
                            .ws_col = (uint16_t)wire_count(request, TAG_COLUMNS, UINT16_MAX) };
    if (stdio->is_terminal && size.ws_row)
        ioctl(stdio->out[0].fd, TIOCSWINSZ, &size);
}

int stdio_open(struct stdio *stdio, struct wire_view request, int theirs[3],
               struct problem *problem) {
    struct outflow closed = { .fd = -1, .lossless = wire_number(request, TAG_LOSSLESS) };
    *stdio = (struct stdio){ .in = -1,
                             .is_terminal = wire_number(request, TAG_TERMINAL),
                             .out = { closed, closed } };
    theirs[0] = theirs[1] = theirs[2] = -1;
    if ((stdio->is_terminal ? open_terminal(stdio, request, theirs)
                            : open_pipes(stdio, request, theirs)) < 0)
        return problem_from_errno(problem, "open the streams of", "the command");
    resize(stdio, request);
    return 0;
}

void stdio_close_input(struct stdio *stdio) {
    descriptor_close(&stdio->in);
    wire_free(&stdio->input.bytes);
    stdio->input.sent = 0;
}

static void feed(void *owner) {
    struct stdio *stdio = owner;
    if (!backlog_flush(&stdio->input, stdio->in) ||
        (stdio->closing_input && !backlog_size(&stdio->input)))
        stdio_close_input(stdio);
}

int stdio_act(struct stdio *stdio, struct wire_view request, struct problem *problem) {
    resize(stdio, request);
    struct wire_view data = wire_get(request, TAG_STDIN);
    if (data.length && (stdio->in < 0 || stdio->closing_input))
        return problem_set(problem, PROBLEM_INVALID,
                           "the job's stdin is closed; only a running background job takes input");
    if (backlog_size(&stdio->input) + data.length > MAX_QUEUED_INPUT)
        return problem_set(problem, PROBLEM_TOO_MANY,
                           "the job has 8 MiB of input that it has not read; wait until it does");
    backlog_write(&stdio->input, stdio->in, data);
    if (data.length)
        stdio->is_within_line = data.data[data.length - 1] != '\n';
    if (wire_number(request, TAG_CLOSE_STDIN) && stdio->in >= 0) {
        stdio->closing_input = true;
        // Within a line, the first Ctrl-D only hands that line over.
        if (stdio->is_terminal)
            wire_append(&stdio->input.bytes, "\004\004", stdio->is_within_line ? 2 : 1);
    }
    feed(stdio);
    return 0;
}

static size_t room(const struct outflow *outflow) {
    size_t left = output_ring(&outflow->output) -
                  (outflow->lossless ? outflow->output.total - outflow->taken : 0);
    return left < OUTPUT_LEAST_READ ? 0 : left;
}

void stdio_note_taken(struct outflow *outflow, uint64_t up_to) {
    if (up_to > outflow->taken)
        loop_wake_at(0); // its pipe may not be watched in this turn
    outflow->taken = up_to;
}

void stdio_splice(struct outflow *outflow, struct backlog *outbox, size_t length) {
    links_splice(outbox, outflow->fd, length);
    output_skip(&outflow->output, length);
    stdio_note_taken(outflow, outflow->output.total);
    outflow->held = 0;
}

static void collect(void *owner) {
    struct outflow *outflow = owner;
    outflow->held = 0;
    long got = output_read(&outflow->output, outflow->fd, room(outflow));
    outflow->owed -= got > 0 && (size_t)got < outflow->owed ? (size_t)got : outflow->owed;
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
        descriptor_close(&outflow->fd);
        output_note_end(&outflow->output);
    }
}

static void hold_or_collect(void *owner) {
    struct outflow *outflow = owner;
    int waiting = 0;
    ioctl(outflow->fd, FIONREAD, &waiting);
    if (waiting >= WORTH_SPLICING)
        outflow->held = (size_t)waiting;
    else
        collect(outflow);
}

// Bulk stays in its pipe until the reader asks, so that it need never be copied here.
static void watch_output(struct outflow *outflow, bool may_splice) {
    while (outflow->owed && room(outflow))
        collect(outflow);
    if (!may_splice || !outflow->lossless || !output_is_bulk(&outflow->output)) {
        if (room(outflow))
            loop_watch(&outflow->fd, POLLIN, collect, outflow);
    } else if (!outflow->held && outflow->taken == outflow->output.total) {
        loop_watch(&outflow->fd, POLLIN, hold_or_collect, outflow);
    }
}

void stdio_turn(struct stdio *stdio) {
    watch_output(&stdio->out[0], !stdio->is_terminal);
    watch_output(&stdio->out[1], false);
    loop_shrink(&stdio->input.bytes);
    if (backlog_size(&stdio->input))
        loop_watch(&stdio->in, POLLOUT, feed, stdio);
}

void stdio_note_exit(struct stdio *stdio) {
    for (struct outflow *outflow = stdio->out; outflow < stdio->out + 2; outflow++)
        outflow->owed = outflow->fd >= 0 ? LARGEST_PIPE : 0;
}

bool stdio_is_drained(const struct stdio *stdio) {
    return !stdio->out[0].owed && !stdio->out[1].owed;
}

bool stdio_awaits_input(const struct stdio *stdio) {
    return stdio->is_terminal || (stdio->in >= 0 && !stdio->closing_input);
}

int stdio_idle_input(const struct stdio *stdio) {
    return stdio->is_terminal || stdio->closing_input || backlog_size(&stdio->input) ? -1
                                                                                     : stdio->in;
}

static void stop_counting(struct stdio *stdio) {
    wide_count -= stdio->is_wide;
    stdio->is_wide = false;
}

void stdio_detach(struct stdio *stdio) {
    stop_counting(stdio);
    stdio->out[0].lossless = stdio->out[1].lossless = false;
    if (stdio->is_terminal) {
        stdio_close_input(stdio);
        descriptor_close(&stdio->out[0].fd);
        stdio->out[0].owed = 0;
    }
}

void stdio_free(struct stdio *stdio) {
    stop_counting(stdio);
    stdio_close_input(stdio);
    for (struct outflow *outflow = stdio->out; outflow < stdio->out + 2; outflow++) {
        descriptor_close(&outflow->fd);
        output_free(&outflow->output);
    }
}
