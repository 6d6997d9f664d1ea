#include "files/search.h"

static void copy_in_lower_case(struct wire_out *out, struct wire_view text) {
    char *to = wire_extend(out, text.length);
    for (size_t i = 0; i < text.length; i++)
        to[i] =
            (char)(text.data[i] >= 'A' && text.data[i] <= 'Z' ? text.data[i] | 32 : text.data[i]);
}

// Returns false if it does not fit.
static bool take(struct search *search, const char *line, size_t length) {
    search->is_full = length > search->room;
    if (search->is_full && search->found.length)
        return false;
    size_t kept = search->is_full ? search->room : length;
    wire_append(&search->found, line, kept);
    search->room -= kept;
    return true;
}

size_t search_lines(struct search *search, struct wire_view text, bool is_last) {
    const char *last_end = is_last ? NULL : memrchr(text.data, '\n', text.length);
    text.length = last_end ? (size_t)(last_end + 1 - text.data) : text.length;
    auto_wire lower = { 0 };
    auto_wire wanted = { 0 };
    copy_in_lower_case(&lower, text);
    copy_in_lower_case(&wanted, search->wanted);
    size_t done = 0;
    while (done < text.length && !search->is_full) {
        const char *match =
            memmem(lower.data + done, text.length - done, wanted.data, wanted.length);
        if (!match)
            return text.length;
        size_t at = (size_t)(match - lower.data);
        const char *before = memrchr(text.data + done, '\n', at - done);
        const char *after = memchr(text.data + at, '\n', text.length - at);
        size_t start = before ? (size_t)(before + 1 - text.data) : done;
        size_t end = after ? (size_t)(after + 1 - text.data) : text.length;
        done = take(search, text.data + start, end - start) ? end : start;
    }
    return done;
}

bool search_matches(struct wire_view wanted, const char *name) {
    struct search search = { wanted, .room = 1 };
    search_lines(&search, (struct wire_view){ name, strlen(name) }, true);
    bool matches = search.found.length;
    wire_free(&search.found);
    return matches;
}
