#include "gateway/tools/files/content.h"

#include "base/utf8.h"
#include "files/search.h"
#include "gateway/filter/file_mask.h"
#include "gateway/filter/fit.h"
#include "gateway/tools/disclosure.h"

enum { LONGEST_CHARACTER = 6 };

struct part {
    struct content *content;
    struct wire_view bytes, wanted;
    int64_t offset;
};

struct content content_begin(struct call *call, const struct blueprint *blueprint, int64_t size,
                             size_t most) {
    struct content content = { call, .size = size, .most = most };
    content.is_base64 = text_is(json_get_text(call->arguments, "encoding"), "base64");
    disclosure_for_files(&content.masker, call, blueprint);
    return content;
}

static bool may_be_exact(const struct content *content) {
    return content->call->caller->key->scope >= SCOPE_WRITE;
}

// Adds a range of the part's bytes, and returns where the next one would begin.
static size_t add_masked(const struct part *part, struct span range, struct buf *out) {
    struct content *content = part->content;
    const char *path = json_get_text_or(content->call->result, "path", "");
    size_t first = range.start - MIN(range.start, FILE_MASK_MARGIN),
           last = MIN(range.end + FILE_MASK_MARGIN, part->bytes.length);
    // A line that was found is whole.
    if (part->wanted.data)
        last = range.end;
    struct span within = { range.start - first, range.end - first };
    auto_spans spans = { 0 };
    if (!content->is_base64 || !may_be_exact(content))
        file_mask_find(&content->masker, path, part->bytes.data + first, last - first, &spans);
    content->has_secret |= spans_touch(&spans, within);
    mask_add_range(out, part->bytes.data + first, &spans, within, file_mask_has_tags(path));
    size_t cut = spans_after(&spans, within.end);
    return cut < spans.count && spans.items[cut].start < within.end ? first + spans.items[cut].end
                                                                    : range.end;
}

// No character is split.
static struct span fit_text(const struct part *part, struct span range) {
    const struct content *content = part->content;
    const char *data = part->bytes.data;
    if (part->offset + (int64_t)range.start)
        range.start += utf8_orphaned_start(data + range.start, range.end - range.start);
    size_t length = range.end - range.start;
    size_t unfinished = part->offset + (int64_t)range.end < content->size
                            ? utf8_unfinished_end(data + range.start, length)
                            : 0;
    length -= unfinished < length ? unfinished : 0;
    if (content->call->is_for_model)
        length = fit_start((struct fit){ data + range.start, length },
                           MAX(content->most, LONGEST_CHARACTER));
    return (struct span){ range.start, range.start + length };
}

static void add_range(const struct part *part, size_t start) {
    struct content *content = part->content;
    struct span range = { start, MIN(start + content->most, part->bytes.length) };
    if (!json_get(content->call->arguments, "encoding"))
        content->is_base64 = memchr(part->bytes.data + start, '\0', range.end - start);
    content->next =
        part->offset + (int64_t)add_masked(part, content->is_base64 ? range : fit_text(part, range),
                                           &content->text);
}

// A first line that is longer than all the room is cut.
static bool take_line(void *owner, struct wire_view line) {
    const struct part *part = owner;
    struct content *content = part->content;
    size_t start = (size_t)(line.data - part->bytes.data),
           room = content->most - content->text.length;
    auto_buf masked = { 0 };
    add_masked(part, (struct span){ start, start + line.length }, &masked);
    if (!search_matches(part->wanted, (struct wire_view){ masked.data, masked.length }))
        return true;
    content->is_full = masked.length > room;
    bool is_taken = !content->is_full || !content->text.length;
    if (is_taken)
        buf_add(&content->text, masked.data, MIN(masked.length, room));
    content->next = part->offset + (int64_t)(start + (is_taken ? line.length : 0));
    return !content->is_full;
}

void content_add(struct content *content, struct wire_view bytes, int64_t offset, int64_t start) {
    const char *wanted = json_get_text(content->call->arguments, "contains");
    struct part part = { content, bytes, { wanted, wanted ? strlen(wanted) : 0 }, offset };
    size_t skipped = (size_t)(start - offset);
    if (content->is_full || start < offset || skipped >= bytes.length)
        return;
    if (wanted)
        search_lines((struct wire_view){ bytes.data + skipped, bytes.length - skipped },
                     part.wanted, take_line, &part);
    else
        add_range(&part, skipped);
}

int content_finish(struct content *content, struct error *err) {
    struct call *call = content->call;
    auto_buf text = content->text;
    auto_buf encoded = { 0 };
    masker_free(&content->masker);
    if (content->is_base64 && content->has_secret)
        return error_set(err, ERR_FORBIDDEN,
                         "these bytes hold a secret, so they need a key with the write scope. With "
                         "encoding \"utf-8\" the secret is masked");
    if (content->is_base64)
        crypto_add_base64(&encoded, text.data, text.length);
    else if (!utf8_is_valid(text.data, text.length))
        call_note(call, "Bytes that are not UTF-8 were replaced; encoding \"base64\" is exact.");
    const struct buf *shown = content->is_base64 ? &encoded : &text;
    json_set(call->result, "content", json_new_bytes(shown->data, shown->length));
    json_set_text(call->result, "encoding", content->is_base64 ? "base64" : "utf-8");
    return 0;
}
