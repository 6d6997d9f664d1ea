#include "common/files/search.h"

static void copy_in_lower_case(struct wire_out *out, struct wire_view text) {
    char *to = wire_extend(out, text.length);
    for (size_t i = 0; i < text.length; i++)
        to[i] =
            (char)(text.data[i] >= 'A' && text.data[i] <= 'Z' ? text.data[i] | 32 : text.data[i]);
}

size_t search_lines(struct wire_view text, struct wire_view sought,
                    bool (*found)(void *owner, struct wire_view line), void *owner) {
    auto_wire lower = { 0 };
    auto_wire wanted = { 0 };
    copy_in_lower_case(&lower, text);
    copy_in_lower_case(&wanted, sought);
    size_t done = 0;
    while (done < text.length) {
        const char *match =
            memmem(lower.data + done, text.length - done, wanted.data, wanted.length);
        if (!match)
            return text.length;
        size_t at = (size_t)(match - lower.data);
        const char *before = memrchr(text.data + done, '\n', at - done);
        const char *after = memchr(text.data + at, '\n', text.length - at);
        size_t start = before ? (size_t)(before + 1 - text.data) : done;
        size_t end = after ? (size_t)(after + 1 - text.data) : text.length;
        if (!found(owner, (struct wire_view){ text.data + start, end - start }))
            return start;
        done = end;
    }
    return done;
}

static bool turn_down(void *owner, struct wire_view line) {
    return false;
}

bool search_matches(struct wire_view wanted, struct wire_view text) {
    return search_lines(text, wanted, turn_down, NULL) < text.length;
}
