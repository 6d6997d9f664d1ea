#include "gateway/tools/jobs/job_output.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/utf8.h"
#include "gateway/filter/fit.h"
#include "gateway/filter/plain.h"

static const int64_t LARGEST = INT64_C(1) << 60;

// What a report holds of one stream: a head from `start` on, and maybe a tail up to `total`.
struct piece {
    const char *name;
    struct wire_view head, tail;
    int64_t asked, start, total;
};

static struct piece read_piece(struct wire_view stream, const char *name, int64_t asked) {
    return (struct piece){ name,
                           wire_get(stream, TAG_DATA),
                           wire_get(stream, TAG_TAIL),
                           asked,
                           wire_count(stream, TAG_OFFSET, LARGEST),
                           wire_count(stream, TAG_SIZE, LARGEST) };
}

static struct fit to_fit(struct wire_view text, const struct output_form *form) {
    return (struct fit){ text.data, text.length, form->is_plain };
}

static struct wire_view past(struct wire_view text, size_t length) {
    return (struct wire_view){ length ? text.data + length : text.data, text.length - length };
}

static void cut_piece(struct piece *piece, const struct output_form *form, size_t room) {
    size_t head = fit_start(to_fit(piece->head, form), form->has_tail ? room / 2 : room);
    if (form->has_tail) {
        struct wire_view rest = piece->tail.data ? piece->tail : past(piece->head, head);
        piece->tail = past(rest, rest.length - fit_end(to_fit(rest, form), room - room / 2));
    }
    piece->head.length = head;
}

// Each stream may have half of the room, and what the other leaves.
static void cut_to_room(struct piece pieces[2], const struct output_form *form) {
    size_t weights[2];
    for (int i = 0; i < 2; i++)
        weights[i] =
            fit_weigh(to_fit(pieces[i].head, form)) + fit_weigh(to_fit(pieces[i].tail, form));
    for (int i = 0; i < 2; i++) {
        size_t room = form->room - MIN(weights[!i], (form->room + (size_t)i) / 2);
        if (weights[i] > room)
            cut_piece(&pieces[i], form, room);
    }
}

struct text {
    struct buf bytes;
    bool is_plain, lacks_frames;
};

static void add_output(struct text *text, struct wire_view output) {
    if (text->is_plain)
        text->lacks_frames |= plain_add(&text->bytes, output.data, output.length);
    else
        buf_add(&text->bytes, output.data, output.length);
}

// Writes the text and returns the offset after it. No character is split.
static int64_t write_text(struct text *text, struct piece piece, bool may_grow) {
    if (piece.start > piece.asked) {
        size_t orphans = utf8_orphaned_start(piece.head.data, piece.head.length);
        buf_format(&text->bytes, "[... %" PRId64 " bytes are no longer kept ...]\n",
                   piece.start - piece.asked);
        piece.head = past(piece.head, orphans);
        piece.start += (int64_t)orphans;
    }
    if (may_grow || piece.start + (int64_t)piece.head.length < piece.total)
        piece.head.length -= utf8_unfinished_end(piece.head.data, piece.head.length);
    add_output(text, piece.head);
    int64_t next = piece.start + (int64_t)piece.head.length;
    if (!piece.tail.data)
        return next;
    struct wire_view tail =
        past(piece.tail, utf8_orphaned_start(piece.tail.data, piece.tail.length));
    size_t unfinished = may_grow ? utf8_unfinished_end(tail.data, tail.length) : 0;
    buf_format(&text->bytes,
               "\n[... %" PRId64
               " bytes cut; read on with sandbox_job, action \"output\", %s_offset %" PRId64
               " ...]\n",
               piece.total - next - (int64_t)tail.length, piece.name, next);
    add_output(text, (struct wire_view){ tail.data, tail.length - unfinished });
    return piece.total - (int64_t)unfinished;
}

struct output_losses job_output_report(struct wire_view report, const struct output_form *form,
                                       json_object *result) {
    struct piece pieces[] = { read_piece(wire_get(report, TAG_STDOUT), "stdout", form->offsets[0]),
                              read_piece(wire_get(report, TAG_STDERR), "stderr",
                                         form->offsets[1]) };
    bool may_grow = wire_number(report, TAG_RUNNING) || wire_number(report, TAG_HAS_CHILDREN),
         truncated = false;
    struct output_losses losses = { 0 };
    if (form->room)
        cut_to_room(pieces, form);
    for (const struct piece *piece = pieces; piece < pieces + COUNT(pieces); piece++) {
        int64_t next = piece->start + (int64_t)piece->head.length;
        struct text text = { .is_plain = form->is_plain };
        truncated |= piece->start > piece->asked || next < piece->total;
        if (form->as_base64)
            crypto_add_base64(&text.bytes, piece->head.data, piece->head.length);
        else
            next = write_text(&text, *piece, may_grow);
        losses.frames |= text.lacks_frames;
        losses.bytes |= !utf8_is_valid(text.bytes.data, text.bytes.length);
        json_set(result, piece->name, json_new_bytes(text.bytes.data, text.bytes.length));
        json_set_int(result, piece == pieces ? "stdout_offset" : "stderr_offset", next);
        buf_free(&text.bytes);
    }
    json_set_bool(result, "truncated", truncated);
    if (form->as_base64)
        json_set_text(result, "encoding", "base64");
    return losses;
}
