#include "gateway/filter/fit.h"

#include "base/utf8.h"
#include "gateway/filter/plain.h"

size_t fit_weigh(struct fit text) {
    auto_buf plain = { 0 };
    auto_buf shown = { 0 };
    if (text.is_plain) {
        plain_add(&plain, text.data, text.length);
        text = (struct fit){ plain.data, plain.length };
    }
    utf8_add_repaired(&shown, text.data, text.length);
    size_t weight = shown.length;
    for (size_t i = 0; i < shown.length; i++) {
        unsigned char c = (unsigned char)shown.data[i];
        bool is_control = c < ' ' ? c != '\n' && c != '\r' && c != '\t' : c == 0x7F;
        weight += is_control ? 5 : 0;
    }
    return weight;
}

// The `length` bytes that lie `taken` bytes from one side, less any part of a character.
static struct fit part(struct fit text, bool from_end, size_t taken, size_t length) {
    const char *data = text.data + (from_end ? text.length - taken - length : taken);
    size_t split = taken + length == text.length ? 0
                   : from_end                    ? utf8_orphaned_start(data, length)
                                                 : utf8_unfinished_end(data, length);
    return (struct fit){ data + (from_end ? split : 0), length - split, text.is_plain };
}

static size_t line_length(struct fit text, bool from_end, size_t taken) {
    size_t length = 1, left = text.length - taken;
    while (length < left && text.data[from_end ? left - length - 1 : taken + length - 1] != '\n')
        length++;
    return length;
}

// Goes by lines, since only a whole one shows which frame is its last.
static size_t fit_side(struct fit text, bool from_end, size_t room) {
    size_t taken = 0;
    while (taken < text.length) {
        size_t fits = 0, too_long = line_length(text, from_end, taken);
        size_t weight = fit_weigh(part(text, from_end, taken, too_long));
        if (weight <= room) {
            taken += too_long;
            room -= weight;
            continue;
        }
        while (fits + 1 < too_long) {
            size_t middle = (fits + too_long) / 2;
            if (fit_weigh(part(text, from_end, taken, middle)) <= room)
                fits = middle;
            else
                too_long = middle;
        }
        return taken + part(text, from_end, taken, fits).length;
    }
    return taken;
}

size_t fit_start(struct fit text, size_t room) {
    return fit_side(text, false, room);
}

size_t fit_end(struct fit text, size_t room) {
    return fit_side(text, true, room);
}
