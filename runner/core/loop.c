#include "runner/core/loop.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Above what the limits on jobs, links and tasks allow.
enum { MAX_DESCRIPTORS = 2048, KEPT_WHEN_EMPTY = 64 * 1024, SHRINK_EVERY_MS = 1000 };

static struct pollfd polled[MAX_DESCRIPTORS];
static struct {
    const int *fd;
    void (*handler)(void *owner);
    void *owner;
} watches[MAX_DESCRIPTORS];
static size_t watch_count;
static int64_t wake_at = LOOP_NEVER, shrink_at;
static bool shrinks; // in this turn

int64_t loop_now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

int64_t loop_now_ms(void) {
    return loop_now_us() / 1000;
}

void loop_watch(const int *fd, short events, void (*handler)(void *owner), void *owner) {
    if (*fd < 0 || watch_count == MAX_DESCRIPTORS)
        return;
    polled[watch_count] = (struct pollfd){ .fd = *fd, .events = events };
    watches[watch_count].fd = fd;
    watches[watch_count].handler = handler;
    watches[watch_count++].owner = owner;
}

void loop_wake_at(int64_t time_ms) {
    if (time_ms < wake_at)
        wake_at = time_ms;
}

void loop_wait(void) {
    int64_t delay = wake_at - loop_now_ms();
    poll(polled, watch_count, delay > INT_MAX ? -1 : delay < 0 ? 0 : (int)delay);
    for (size_t i = 0; i < watch_count; i++)
        if (polled[i].revents && *watches[i].fd == polled[i].fd)
            watches[i].handler(watches[i].owner);
    watch_count = 0;
    wake_at = LOOP_NEVER;
    shrinks = loop_now_ms() >= shrink_at;
    if (shrinks)
        shrink_at = loop_now_ms() + SHRINK_EVERY_MS;
}

void loop_shrink(struct wire_out *bytes) {
    if (bytes->length || bytes->capacity <= KEPT_WHEN_EMPTY)
        return;
    if (shrinks)
        wire_free(bytes);
    else
        loop_wake_at(shrink_at);
}

void loop_close_from(int first) {
    enum { CLOSE_RANGE = 436 }; // the same on every architecture, and newer than some libcs
    if (syscall(CLOSE_RANGE, first, ~0U, 0) < 0)
        for (int fd = first; fd < MAX_DESCRIPTORS; fd++)
            close(fd);
}

void backlog_drop(struct backlog *backlog, size_t length) {
    backlog->sent += length;
    if (backlog->sent >= backlog_size(backlog)) {
        wire_drop(&backlog->bytes, backlog->sent);
        backlog->sent = 0;
    }
}

bool backlog_flush(struct backlog *backlog, int fd) {
    struct wire_view waiting = backlog_view(backlog);
    ssize_t wrote = waiting.length ? write(fd, waiting.data, waiting.length) : 0;
    bool broken = wrote < 0 && errno != EAGAIN && errno != EINTR;
    backlog_drop(backlog, broken ? waiting.length : wrote > 0 ? (size_t)wrote : 0);
    return !broken;
}

void backlog_write(struct backlog *backlog, int fd, struct wire_view bytes) {
    ssize_t wrote =
        backlog_size(backlog) || !bytes.length ? 0 : write(fd, bytes.data, bytes.length);
    size_t sent = wrote > 0 ? (size_t)wrote : 0;
    if (sent < bytes.length)
        wire_append(&backlog->bytes, bytes.data + sent, bytes.length - sent);
}
