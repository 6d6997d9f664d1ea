#include "base/outlet.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/timer.h"

enum { MAX_BACKLOG = 256 * 1024, CLOSING_SECONDS = 1 };

static bool is_writable(int fd, int milliseconds) {
    return poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, milliseconds) > 0;
}

// O_NONBLOCK would also change stderr for the shell that shares it. But a pipe that polls as
// writable takes PIPE_BUF bytes at once. Returns false if the reader is gone.
static bool send_backlog(struct outlet *outlet) {
    struct buf *backlog = &outlet->backlog;
    while (backlog->length && is_writable(outlet->writer.fd, 0)) {
        ssize_t wrote = write(outlet->writer.fd, backlog->data, MIN(backlog->length, PIPE_BUF));
        if (wrote < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        buf_consume(backlog, wrote < 0 ? backlog->length : (size_t)wrote);
        if (wrote < 0)
            return false;
    }
    return true;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events) {
    struct outlet *outlet = CONTAINER_OF(watcher, struct outlet, writer);
    send_backlog(outlet);
    if (!outlet->backlog.length)
        ev_io_stop(loop, watcher);
}

void outlet_open(struct outlet *outlet, int fd) {
    struct stat status;
    *outlet = (struct outlet){ .is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) };
    ev_io_init(&outlet->writer, on_writable, fd, EV_WRITE);
}

static enum outlet_result append_to_file(int fd, const char *line) {
    ssize_t wrote = write(fd, line, strlen(line));
    if (wrote == (ssize_t)strlen(line))
        return OUTLET_WRITTEN;
    if (wrote > 0) {
        // Half a line would spoil the next one too.
        off_t start = lseek(fd, -wrote, SEEK_CUR);
        (void)!ftruncate(fd, start);
        errno = ENOSPC;
    }
    return OUTLET_DROPPED;
}

enum outlet_result outlet_write(struct outlet *outlet, const char *line) {
    if (outlet->is_file)
        return append_to_file(outlet->writer.fd, line);
    send_backlog(outlet);
    if (outlet->backlog.length + strlen(line) > MAX_BACKLOG) {
        errno = EAGAIN;
        return OUTLET_DROPPED;
    }
    buf_add_text(&outlet->backlog, line);
    if (!send_backlog(outlet))
        return OUTLET_DROPPED;
    if (!outlet->backlog.length)
        return OUTLET_WRITTEN;
    ev_io_start(EV_DEFAULT, &outlet->writer);
    errno = EAGAIN;
    return OUTLET_QUEUED;
}

void outlet_close(struct outlet *outlet) {
    double deadline = timer_now() + CLOSING_SECONDS;
    while (outlet->backlog.length && timer_now() < deadline)
        if (is_writable(outlet->writer.fd, 100))
            send_backlog(outlet);
    if (ev_is_active(&outlet->writer))
        ev_io_stop(EV_DEFAULT, &outlet->writer);
    buf_free(&outlet->backlog);
}
