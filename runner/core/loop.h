// The runner's event loop. Each turn, every module first does what is due and says what it waits
// for; loop_wait then sleeps and calls the handlers. Nothing is remembered between turns, and
// modules free their objects only in the first half, so a handler's owner is always alive.
#pragma once

#include <poll.h>
#include <stdint.h>

#include "common/files/descriptor.h"
#include "common/wire/frame.h"

#define LOOP_NEVER INT64_MAX

int64_t loop_now_us(void);
int64_t loop_now_ms(void);

// Does nothing while *fd is negative; a handler is not called once its *fd has been closed.
void loop_watch(const int *fd, short events, void (*handler)(void *owner), void *owner);
void loop_wake_at(int64_t time_ms);
void loop_wait(void);

// Frees a large buffer that is empty, within a second. Doing so at once would make a stream pay
// for fresh pages with every piece. Call it each turn.
void loop_shrink(struct wire_out *bytes);

// For a child that does not exec: closes every descriptor from `first` up.
void loop_close_from(int first);

// Bytes on their way to a descriptor that does not block. All zeroes is empty.
struct backlog {
    struct wire_out bytes;
    size_t sent;
};

static inline size_t backlog_size(const struct backlog *backlog) {
    return backlog->bytes.length - backlog->sent;
}

static inline struct wire_view backlog_view(const struct backlog *backlog) {
    return backlog_size(backlog)
               ? (struct wire_view){ backlog->bytes.data + backlog->sent, backlog_size(backlog) }
               : (struct wire_view){ 0 };
}

// Counts this many bytes as sent.
void backlog_drop(struct backlog *backlog, size_t length);
// Writes what fits. Returns false, and drops the rest, if the reader is gone.
bool backlog_flush(struct backlog *backlog, int fd);
// Adds the bytes, but for those that can be written at once.
void backlog_write(struct backlog *backlog, int fd, struct wire_view bytes);
