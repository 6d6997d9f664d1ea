#include "gateway/compose/patch.h"

#include <string.h>

#include "base/pattern.h"
#include "base/text.h"
#include "base/utf8.h"
#include "gateway/filter/file_mask.h"

enum { LONG_LINE = 200, AROUND = 24 };

static struct pattern assignment = { "^[ \t]*(export[ \t]+)?[A-Za-z0-9_.-]+=" };

static struct pattern has_its_name = { "^ *($|#|- |[[{]|[\"']?[A-Za-z0-9_.<-]+[\"']? *:( |$))" };

// A line of a `.env` is judged as a variable is, which fails closed. So does a line of YAML that
// only goes on with a value, whose name is not known.
static char *mask_line(const char *line, const struct masker *masker, bool is_dotenv) {
    line += text_starts(line, TEXT_BOM) ? strlen(TEXT_BOM) : 0;
    auto_free char *text = xstrndup(line, strcspn(line, "\r"));
    if (!is_dotenv && !pattern_is_in(&has_its_name, text))
        return xformat("%.*s" MASK, (int)strspn(text, " "), text);
    if (!is_dotenv)
        return file_mask_text(masker, "compose.yaml", text);
    auto_free char *start = pattern_part(&assignment, text, 0);
    if (!start)
        return xstrdup(MASK);
    size_t name = strlen(start) - 1;
    while (name && !strchr(" \t", start[name - 1]))
        name--;
    auto_free char *value = text_tidy(text + strlen(start)),
                   *variable = xformat("%s%s", start + name, value),
                   *masked = mask_variable(masker, variable);
    return text_is(masked, variable) ? TAKE(text) : xformat("%.*s%s", (int)name, start, masked);
}

static void add_shortened(struct buf *patch, char mark, const char *line, const char *other) {
    size_t length = strlen(line), other_length = strlen(other), start = 0, same_end = 0;
    while (line[start] && line[start] == other[start])
        start++;
    while (same_end < length - start && same_end < other_length - start &&
           line[length - same_end - 1] == other[other_length - same_end - 1])
        same_end++;
    bool is_long = length > LONG_LINE;
    start = is_long && start > AROUND ? start - AROUND : 0;
    size_t end = is_long && same_end > AROUND ? length - same_end + AROUND : length;
    start += utf8_orphaned_start(line + start, end - start);
    end -= utf8_unfinished_end(line + start, end - start);
    buf_format(patch, "%c%s%.*s%s\n", mark, start ? "…" : "", (int)(end - start), line + start,
               end < length ? "…" : "");
}

static void add_hunk(struct buf *patch, struct strings *removed, struct strings *added) {
    for (size_t i = 0; i < removed->count; i++)
        add_shortened(patch, '-', removed->items[i], i < added->count ? added->items[i] : "");
    for (size_t i = 0; i < added->count; i++)
        add_shortened(patch, '+', added->items[i], i < removed->count ? removed->items[i] : "");
    strings_free(removed);
    strings_free(added);
}

void patch_add_file(struct buf *patch, const char *name, const char *hunks,
                    const struct masker *masker, bool is_dotenv) {
    auto_free char *copy = xstrdup(hunks), *plain = text_make_printable(xstrdup(name));
    struct strings removed = { 0 }, added = { 0 };
    buf_format(patch, "--- a/%s\n+++ b/%s\n", plain, plain);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        if (*line == '@') {
            add_hunk(patch, &removed, &added);
            buf_format(patch, "%s\n", line);
        } else if (*line == '-' || *line == '+') {
            auto_free char *masked = mask_line(line + 1, masker, is_dotenv);
            strings_add(*line == '-' ? &removed : &added, masked);
        }
    }
    add_hunk(patch, &removed, &added);
}

char *patch_mask_yaml(const char *text, const struct masker *masker) {
    return file_mask_text(masker, "compose.yaml", text);
}
