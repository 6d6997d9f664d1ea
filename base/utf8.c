#include "base/utf8.h"

#include <unistr.h>

enum { UNFINISHED = -2 }; // from u8_mbtoucr

static bool continues(char byte) {
    return (byte & 0xC0) == 0x80;
}

static size_t valid_length(const char *data, size_t length) {
    const char *invalid = length ? (const char *)u8_check((const uint8_t *)data, length) : NULL;
    return invalid ? (size_t)(invalid - data) : length;
}

bool utf8_is_valid(const char *data, size_t length) {
    return valid_length(data, length) == length;
}

void utf8_add_repaired(struct buf *out, const char *data, size_t length) {
    for (size_t at = 0; at < length; at++) {
        size_t good = valid_length(data + at, length - at);
        buf_add(out, data + at, good);
        at += good;
        if (at < length)
            buf_add_text(out, "\xEF\xBF\xBD");
    }
}

size_t utf8_unfinished_end(const char *data, size_t length) {
    ucs4_t character;
    for (size_t back = 1; back <= 3 && back <= length; back++)
        if (u8_mbtoucr(&character, (const uint8_t *)data + length - back, back) == UNFINISHED)
            return back;
    return 0;
}

size_t utf8_orphaned_start(const char *data, size_t length) {
    size_t count = 0;
    while (count < 3 && count < length && continues(data[count]))
        count++;
    return count;
}
