#include "gateway/tools/files/content.h"

#include "base/timer.h"
#include "base/utf8.h"
#include "common/files/search.h"
#include "gateway/filter/file_mask.h"
#include "gateway/filter/fit.h"
#include "gateway/tools/disclosure.h"

enum { LONGEST_CHARACTER = 6, PIECE = 2 * FILE_MASK_MARGIN };

struct part {
    struct node node;
    struct content *content;
    struct buf bytes;
    int64_t offset;
    struct span left; // what is still to be taken
    // The secrets that were found in a window of the bytes, which the next line may share.
    struct span window;
    struct spans secrets;
};

struct content {
    struct op op;
    struct op *turn;
    struct call *call;
    struct content_request request;
    struct masker masker;
    struct list parts;
    const char *wanted; // by a search
    struct buf text;
    int64_t next; // the offset after what has been taken
    bool is_full, is_base64, has_secret;
};

static void part_free(struct part *part) {
    list_remove(&part->node);
    buf_free(&part->bytes);
    spans_free(&part->secrets);
    free(part);
}

static void content_free(struct op *op) {
    struct content *content = CONTAINER_OF(op, struct content, op);
    op_cancel(&content->turn);
    list_each (struct part, part, &content->parts)
        part_free(part);
    masker_free(&content->masker);
    buf_free(&content->text);
    free(content);
}

static const char *path_of(const struct content *content) {
    return json_get_text_or(content->call->result, "path", "");
}

static void look_around(struct part *part, struct span range) {
    struct content *content = part->content;
    if (MIN(range.end + FILE_MASK_MARGIN, part->bytes.length) <= part->window.end)
        return;
    size_t end = MAX(range.end, content->wanted ? range.start + PIECE : 0) + FILE_MASK_MARGIN;
    part->window = (struct span){ range.start - MIN(range.start, FILE_MASK_MARGIN),
                                  MIN(end, part->bytes.length) };
    spans_free(&part->secrets);
    if (!content->is_base64 || content->call->caller->key->scope < SCOPE_WRITE)
        file_mask_find(&content->masker, path_of(content), part->bytes.data + part->window.start,
                       part->window.end - part->window.start, &part->secrets);
}

// Adds a range of the part's bytes, and returns where the next one would begin.
static size_t add_masked(struct part *part, struct span range, struct buf *out) {
    look_around(part, range);
    const struct spans *secrets = &part->secrets;
    size_t first = part->window.start;
    struct span within = { range.start - first, range.end - first };
    part->content->has_secret |= spans_touch(secrets, within);
    mask_add_range(out, part->bytes.data + first, secrets, within,
                   file_mask_has_tags(path_of(part->content)));
    size_t cut = spans_after(secrets, within.end);
    return cut < secrets->count && secrets->items[cut].start < within.end
               ? first + secrets->items[cut].end
               : range.end;
}

// A first line that is longer than all the room is cut.
static bool take_line(void *owner, struct wire_view line) {
    struct part *part = owner;
    struct content *content = part->content;
    size_t start = (size_t)(line.data - part->bytes.data),
           room = content->request.most - content->text.length;
    auto_buf masked = { 0 };
    add_masked(part, (struct span){ start, start + line.length }, &masked);
    if (!search_matches(wire_of_text(content->wanted),
                        (struct wire_view){ masked.data, masked.length }))
        return true;
    content->is_full = masked.length > room;
    bool is_taken = !content->is_full || !content->text.length;
    if (is_taken)
        buf_add(&content->text, masked.data, MIN(masked.length, room));
    content->next = part->offset + (int64_t)(start + (is_taken ? line.length : 0));
    return !content->is_full;
}

// Returns how many bytes it has looked at.
static size_t take_piece(struct part *part) {
    struct content *content = part->content;
    const char *data = part->bytes.data;
    struct span piece = { part->left.start, MIN(part->left.start + PIECE, part->left.end) };
    if (content->wanted) {
        const char *newline = memchr(data + piece.end, '\n', part->left.end - piece.end);
        part->left.start = newline ? (size_t)(newline + 1 - data) : part->left.end;
        search_lines((struct wire_view){ data + piece.start, part->left.start - piece.start },
                     wire_of_text(content->wanted), take_line, part);
    } else {
        part->left.start = add_masked(part, piece, &content->text);
        content->next = part->offset + (int64_t)part->left.start;
    }
    return part->left.start - piece.start;
}

void content_set_range(struct call *call, int64_t size, int64_t offset, int64_t next) {
    json_set_int(call->result, "size", size);
    json_set_int(call->result, "offset", offset);
    json_set_int(call->result, "next_offset", next);
    json_set_bool(call->result, "truncated", next < size);
}

static void report(const struct content *content) {
    struct call *call = content->call;
    const struct content_request *request = &content->request;
    int64_t next = content->wanted && !content->is_full ? request->searched
                                                        : MAX(content->next, request->offset);
    content_set_range(call, request->size, request->offset, next);
    if (content->wanted && next < request->size)
        call_note(call, "The search stopped at next_offset; pass that as offset to go on. For the "
                        "newest matches, use a negative offset.");
    auto_buf encoded = { 0 };
    if (content->is_base64)
        crypto_add_base64(&encoded, content->text.data, content->text.length);
    else if (!utf8_is_valid(content->text.data, content->text.length))
        call_note(call, "Bytes that are not UTF-8 were replaced; encoding \"base64\" is exact.");
    const struct buf *shown = content->is_base64 ? &encoded : &content->text;
    json_set(call->result, "content", json_new_bytes(shown->data, shown->length));
    json_set_text(call->result, "encoding", content->is_base64 ? "base64" : "utf-8");
}

static void finish(struct content *content) {
    op_end(&content->op);
    if (content->is_base64 && content->has_secret) {
        call_refuse(content->call, ERR_FORBIDDEN,
                    "these bytes hold a secret, so they need a key with the write scope. With "
                    "encoding \"utf-8\" the secret is masked");
    } else {
        report(content);
        content->request.then(content->call);
    }
    op_free(&content->op);
}

static void take_turn(void *owner) {
    struct content *content = owner;
    size_t taken = 0;
    list_each (struct part, part, &content->parts) {
        taken += content->is_full ? 0 : take_piece(part);
        if (content->is_full || part->left.start >= part->left.end)
            part_free(part);
        if (taken >= PIECE)
            break;
    }
    if (content->parts.first)
        timer_start(&content->turn, 0, take_turn, content);
    else
        finish(content);
}

void content_start(struct call *call, const struct content_request *request) {
    struct content *content = xalloc(sizeof *content);
    *content = (struct content){ .call = call,
                                 .request = *request,
                                 .wanted = json_get_text(call->arguments, "contains"),
                                 .is_base64 = arguments_ask_for_bytes(call->arguments) };
    op_begin(&content->op, &call->step, content_free);
    disclosure_for_files(&content->masker, call, request->blueprint);
    timer_start(&content->turn, 0, take_turn, content);
}

// No character is split.
static struct span fit_text(const struct part *part, struct span range) {
    const struct content *content = part->content;
    const char *data = part->bytes.data;
    if (part->offset + (int64_t)range.start)
        range.start += utf8_orphaned_start(data + range.start, range.end - range.start);
    size_t length = range.end - range.start;
    size_t unfinished = part->offset + (int64_t)range.end < content->request.size
                            ? utf8_unfinished_end(data + range.start, length)
                            : 0;
    length -= unfinished < length ? unfinished : 0;
    if (content->call->is_for_model)
        length = fit_start((struct fit){ data + range.start, length },
                           MAX(content->request.most, LONGEST_CHARACTER));
    return (struct span){ range.start, range.start + length };
}

static struct span choose_range(const struct part *part, size_t start) {
    struct content *content = part->content;
    struct span range = { start, MIN(start + content->request.most, part->bytes.length) };
    if (!json_get(content->call->arguments, "encoding"))
        content->is_base64 = memchr(part->bytes.data + start, '\0', range.end - start);
    return content->is_base64 ? range : fit_text(part, range);
}

void content_add(struct call *call, struct wire_view bytes, int64_t offset, int64_t start) {
    struct content *content = OP_AS(struct content, call->step, content_free);
    size_t skipped = (size_t)(start - offset);
    if (start < offset || skipped >= bytes.length)
        return;
    struct part *part = xalloc(sizeof *part);
    *part = (struct part){ .content = content, .offset = offset };
    buf_add(&part->bytes, bytes.data, bytes.length);
    part->left =
        content->wanted ? (struct span){ skipped, bytes.length } : choose_range(part, skipped);
    list_append(&content->parts, &part->node);
}
