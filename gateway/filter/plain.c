#include "gateway/filter/plain.h"

#include <string.h>

enum { ESCAPE = 0x1B };

static const char *past_range(const char *at, const char *end, char least, char most) {
    while (at < end && *at >= least && *at <= most)
        at++;
    return at;
}

// Such as a title or a link. One that is never closed ends with its line, so it hides no more.
static const char *past_string(const char *at, const char *end) {
    while (at < end && *at != '\a' && *at != ESCAPE && *at != '\n')
        at++;
    return at + (at < end && *at == '\a');
}

// `at` follows an ESC. The forms are those of ECMA-48.
static const char *past_sequence(const char *at, const char *end) {
    if (at < end && *at && strchr("]PX^_", *at))
        return past_string(at + 1, end);
    at = at < end && *at == '[' ? past_range(at + 1, end, ' ', '?') : past_range(at, end, ' ', '/');
    return past_range(at, at + (at < end), '0', '~');
}

static bool goes_to_line_start(const char *sequence, size_t length) {
    return (length == 2 && memcmp(sequence, "[G", 2) == 0) ||
           (length == 3 && (memcmp(sequence, "[1G", 3) == 0 || memcmp(sequence, "[0G", 3) == 0));
}

static void drop_last_character(struct buf *out, size_t line) {
    size_t length = out->length;
    while (length > line && (out->data[--length] & 0xC0) == 0x80) {
    }
    buf_truncate(out, length);
}

bool plain_add(struct buf *out, const char *data, size_t length) {
    size_t line = out->length;
    bool has_gone_back = false, has_dropped = false;
    for (const char *at = data, *end = length ? data + length : data; at < end;) {
        char c = *at++;
        if (c == ESCAPE) {
            const char *sequence = at;
            at = past_sequence(at, end);
            has_gone_back |= goes_to_line_start(sequence, (size_t)(at - sequence));
        } else if (c == '\n') {
            // CRLF stays, since it may be the very fault that is looked for.
            buf_add_text(out, at - data > 1 && at[-2] == '\r' ? "\r\n" : "\n");
            line = out->length;
        } else if (c == '\r') {
            has_gone_back = true;
        } else if (c == '\b') {
            drop_last_character(out, line);
        } else {
            has_dropped |= has_gone_back && out->length > line;
            if (has_gone_back)
                buf_truncate(out, line);
            has_gone_back = false;
            buf_add_char(out, c);
        }
    }
    return has_dropped;
}
