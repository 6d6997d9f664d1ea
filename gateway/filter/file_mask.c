#include "gateway/filter/file_mask.h"

#include <string.h>

#include "base/path.h"
#include "gateway/filter/known.h"
#include "gateway/filter/spot.h"
#include "gateway/filter/spot_lines.h"

enum { SHORTEST_LINE = 4 }; // that can show a secret

bool file_mask_has_tags(const char *path) {
    return !text_ends(path, ".log") && !strstr(path_name(path), ".log.") &&
           !text_ends(path, "_log") && !strstr(path, "/log/") && !strstr(path, "/logs/");
}

void file_mask_find(const struct masker *masker, const char *path, const char *bytes, size_t length,
                    struct spans *spans) {
    bool is_log = !file_mask_has_tags(path);
    auto_buf copy = { 0 };
    buf_add(&copy, bytes, length);
    int key_lines_left = 0;
    bool is_public = false;
    for (size_t at = 0, size; at < length; at += size + 1) {
        char *line = copy.data + at;
        size = strcspn(line, "\r\n");
        line[size] = '\0';
        if (size < SHORTEST_LINE)
            continue;
        // A certificate's lines look just like a key's.
        bool is_body = text_is_made_of(line + strspn(line, " "), TEXT_ALNUM "+/=");
        is_public = is_body ? is_public
                            : strstr(line, "-----BEGIN") && !strstr(line, "PRIVATE") &&
                                  (strstr(line, "CERTIFICATE") || strstr(line, "PUBLIC"));
        if (is_public && is_body)
            continue;
        struct span body = spot_key_body(&key_lines_left, line);
        spans_add(spans, at + body.start, at + body.end);
        if (spot_is_key_line(line))
            spans_add(spans, at, at + size);
        spot_all(line, is_log, at, spans);
        if (!is_log)
            spot_in_settings(line, at, spans);
    }
    known_find(&masker->secrets, bytes, length, spans);
    spans_tidy(spans);
}

char *file_mask_text(const struct masker *masker, const char *path, const char *text) {
    auto_spans spans = { 0 };
    struct buf out = { 0 };
    file_mask_find(masker, path, text, strlen(text), &spans);
    mask_add_range(&out, text, &spans, (struct span){ 0, strlen(text) }, file_mask_has_tags(path));
    return buf_take(&out);
}
