#include "common/files/wide.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

// The first mark begins as the third does.
static const struct wide encodings[] = {
    { "UTF-32LE", { "\xff\xfe\0\0", 4 } },
    { "UTF-32BE", { "\0\0\xfe\xff", 4 } },
    { "UTF-16LE", { "\xff\xfe", 2 } },
    { "UTF-16BE", { "\xfe\xff", 2 } },
};

static bool begins_with(struct wire_view bytes, struct wire_view start) {
    return bytes.length >= start.length && memcmp(bytes.data, start.data, start.length) == 0;
}

static struct wire_view without(struct wire_view bytes, struct wire_view start) {
    size_t length = begins_with(bytes, start) ? start.length : 0;
    return (struct wire_view){ bytes.data + length, bytes.length - length };
}

const struct wide *wide_of_bytes(struct wire_view bytes) {
    for (size_t i = 0; i < sizeof encodings / sizeof *encodings; i++)
        if (begins_with(bytes, encodings[i].mark))
            return &encodings[i];
    return NULL;
}

const struct wide *wide_of_file(const struct place *place) {
    char start[4];
    auto_fd fd = place_is(place, S_IFREG) ? place_open(place, O_RDONLY | O_NONBLOCK) : -1;
    ssize_t got = fd < 0 ? 0 : pread(fd, start, sizeof start, 0);
    return got > 0 ? wide_of_bytes((struct wire_view){ start, (size_t)got }) : NULL;
}

static int convert(const char *from, const char *to, struct wire_view in, struct wire_out *out) {
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        return -1;
    size_t room = 4 * in.length;
    char *source = (char *)in.data, *target = wire_extend(out, room);
    size_t result = iconv(converter, &source, &in.length, &target, &room);
    iconv_close(converter);
    out->length -= room;
    return result ? -1 : 0;
}

int wide_decode(const struct wide *wide, struct wire_view bytes, struct wire_out *out) {
    return convert(wide->name, "UTF-8", without(bytes, wide->mark), out);
}

int wide_encode(const struct wide *wide, struct wire_view text, struct wire_out *out) {
    wire_append(out, wide->mark.data, wide->mark.length);
    return convert("UTF-8", wide->name, without(text, (struct wire_view){ "\xef\xbb\xbf", 3 }),
                   out);
}
