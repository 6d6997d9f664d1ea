#include "base/buf.h"

#include <string.h>

enum { KEPT_WHEN_EMPTY = 64 * 1024 };

static void move_to_front(struct buf *buf) {
    if (buf->block && buf->data != buf->block)
        buf->data = memmove(buf->block, buf->data, buf->length + 1);
}

static void make_room(struct buf *buf, size_t extra) {
    size_t needed = buf->length + extra + 1;
    if (buf->block && (size_t)(buf->data - buf->block) + needed <= buf->capacity)
        return;
    move_to_front(buf);
    // The slack keeps a queue from being moved on every addition.
    if (!buf->block || needed + buf->length / 2 > buf->capacity) {
        buf->capacity = MAX(needed + buf->length, 64);
        buf->data = buf->block = must(realloc(buf->block, buf->capacity));
    }
}

char *buf_extend(struct buf *buf, size_t length) {
    make_room(buf, length);
    buf->length += length;
    buf->data[buf->length] = '\0';
    return buf->data + buf->length - length;
}

void buf_add(struct buf *buf, const void *data, size_t length) {
    char *end = buf_extend(buf, length);
    if (length)
        memcpy(end, data, length);
}

void buf_add_text(struct buf *buf, const char *text) {
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char c) {
    buf_add(buf, &c, 1);
}

void buf_format(struct buf *buf, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *text = xvformat(format, values);
    va_end(values);
    buf_add_text(buf, text);
}

void buf_join(struct buf *buf, const char *separator, const char *item) {
    if (buf->length)
        buf_add_text(buf, separator);
    buf_add_text(buf, item);
}

void buf_consume(struct buf *buf, size_t length) {
    if (length < buf->length) {
        buf->data += length;
        buf->length -= length;
    } else if (buf->capacity > KEPT_WHEN_EMPTY) {
        buf_free(buf);
    } else {
        buf->data = buf->block;
        buf_truncate(buf, 0);
    }
}

void buf_truncate(struct buf *buf, size_t length) {
    buf->length = MIN(length, buf->length);
    if (buf->data)
        buf->data[buf->length] = '\0';
}

const char *buf_text(const struct buf *buf) {
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf) {
    move_to_front(buf);
    char *text = buf->block ? buf->block : xstrdup("");
    *buf = (struct buf){ 0 };
    return text;
}

void buf_free(struct buf *buf) {
    free(buf->block);
    *buf = (struct buf){ 0 };
}
