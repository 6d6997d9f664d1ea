// A growable run of bytes, also usable as a queue. All zeroes is an empty one.
// It has no limit of its own: whoever fills it from outside sets one.
#pragma once

#include "base/alloc.h"

struct buf {
    char *data; // NULL until the first byte; afterwards always followed by a NUL
    size_t length;
    char *block;
    size_t capacity;
};

// Lengthens the buffer and returns the new bytes, to be filled before the next call.
char *buf_extend(struct buf *buf, size_t length);
void buf_add(struct buf *buf, const void *data, size_t length);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char c);
void buf_format(struct buf *buf, const char *format, ...) PRINTF(2, 3);

// Adds `item`, after `separator` unless the buffer is empty.
void buf_join(struct buf *buf, const char *separator, const char *item);

// Drops the first `length` bytes. Emptying a large buffer gives its memory back.
void buf_consume(struct buf *buf, size_t length);
void buf_truncate(struct buf *buf, size_t length);

// Lends the content as a string, "" if there is none.
const char *buf_text(const struct buf *buf);

// Hands the content to the caller, who frees it, and leaves the buffer empty.
char *buf_take(struct buf *buf);

void buf_free(struct buf *buf);
#define auto_buf __attribute__((cleanup(buf_free))) struct buf
