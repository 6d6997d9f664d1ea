#include "base/utf8.h"

static bool continues(char byte) {
    return (byte & 0xC0) == 0x80;
}

static size_t announced_width(unsigned char lead) {
    return lead < 0x80   ? 1
           : lead < 0xC2 ? 0
           : lead < 0xE0 ? 2
           : lead < 0xF0 ? 3
           : lead < 0xF5 ? 4
                         : 0;
}

// The width of the character at `data`, or 0 if there is no valid one.
static size_t character_width(const char *data, size_t length) {
    unsigned char lead = (unsigned char)data[0];
    size_t width = announced_width(lead);
    if (width <= 1 || width > length)
        return width == 1;
    unsigned char second = (unsigned char)data[1];
    if ((lead == 0xE0 && second < 0xA0) || (lead == 0xED && second > 0x9F) ||
        (lead == 0xF0 && second < 0x90) || (lead == 0xF4 && second > 0x8F))
        return 0;
    for (size_t i = 1; i < width; i++)
        if (!continues(data[i]))
            return 0;
    return width;
}

static size_t valid_length(const char *data, size_t length) {
    size_t at = 0;
    for (size_t width; at < length && (width = character_width(data + at, length - at));)
        at += width;
    return at;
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
    for (size_t back = 1; back <= 3 && back <= length; back++)
        if (!continues(data[length - back]))
            return announced_width((unsigned char)data[length - back]) > back ? back : 0;
    return 0;
}

size_t utf8_orphaned_start(const char *data, size_t length) {
    size_t count = 0;
    while (count < 3 && count < length && continues(data[count]))
        count++;
    return count;
}
