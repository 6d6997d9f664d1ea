#include "gateway/tools/report.h"

#include <inttypes.h>

#include "base/crypto.h"
#include "base/signals.h"
#include "base/utf8.h"

enum { MAX_LISTENERS = 200 };
static const int64_t LARGEST = INT64_C(1) << 60;

void report_text(json_object *result, const char *key, struct wire_view fields, enum wire_tag tag) {
    struct wire_view value = wire_get(fields, tag);
    if (value.data)
        json_set(result, key, json_new_bytes(value.data, value.length));
}

static void set_signal(json_object *result, int64_t number) {
    if (!number)
        json_set(result, "signal", NULL);
    else if (signal_name(number))
        json_set_format(result, "signal", "SIG%s", signal_name(number));
    else
        json_set_format(result, "signal", "SIG%d", (int)number);
}

void report_state(struct wire_view report, json_object *result) {
    report_text(result, "job_id", report, TAG_JOB);
    json_set_bool(result, "running", wire_number(report, TAG_RUNNING));
    if (wire_has(report, TAG_EXIT_CODE))
        json_set_int(result, "exit_code", wire_count(report, TAG_EXIT_CODE, 255));
    else
        json_set(result, "exit_code", NULL);
    set_signal(result, wire_count(report, TAG_SIGNAL, 127));
    json_set_bool(result, "timed_out", wire_number(report, TAG_TIMED_OUT));
    json_set_bool(result, "oom_killed", wire_number(report, TAG_OOM_KILLED));
    json_set_int(result, "duration_ms", wire_count(report, TAG_DURATION_MS, LARGEST));
    if (wire_number(report, TAG_HAS_CHILDREN))
        json_set_bool(result, "has_children", true);
    if (wire_number(report, TAG_DISK_FULL))
        json_set_bool(result, "disk_full", true);
}

struct piece {
    const char *name;
    struct wire_view head, tail;
    int64_t total, start;
};

// Writes the text and returns the offset after it. No character is split.
static int64_t write_text(struct buf *out, struct piece piece, int64_t asked, bool may_grow) {
    if (piece.start > asked) {
        size_t orphans = utf8_orphaned_start(piece.head.data, piece.head.length);
        buf_format(out, "[... %" PRId64 " bytes are no longer kept ...]\n", piece.start - asked);
        piece.head = (struct wire_view){ orphans ? piece.head.data + orphans : piece.head.data,
                                         piece.head.length - orphans };
        piece.start += (int64_t)orphans;
    }
    if (may_grow || piece.start + (int64_t)piece.head.length < piece.total)
        piece.head.length -= utf8_unfinished_end(piece.head.data, piece.head.length);
    buf_add(out, piece.head.data, piece.head.length);
    int64_t next = piece.start + (int64_t)piece.head.length;
    if (!piece.tail.data)
        return next;

    size_t orphans = utf8_orphaned_start(piece.tail.data, piece.tail.length);
    size_t unfinished =
        may_grow ? utf8_unfinished_end(piece.tail.data + orphans, piece.tail.length - orphans) : 0;
    buf_format(out,
               "\n[... %" PRId64
               " bytes cut; read on with sandbox_job, action \"output\", %s_offset %" PRId64
               " ...]\n",
               piece.total - next - (int64_t)(piece.tail.length - orphans), piece.name, next);
    buf_add(out, piece.tail.data + orphans, piece.tail.length - orphans - unfinished);
    return piece.total - (int64_t)unfinished;
}

void report_output(struct wire_view report, const int64_t asked[2], bool as_base64,
                   json_object *result) {
    bool may_grow = wire_number(report, TAG_RUNNING) || wire_number(report, TAG_HAS_CHILDREN),
         truncated = false;
    for (int i = 0; i < 2; i++) {
        struct wire_view stream = wire_get(report, i ? TAG_STDERR : TAG_STDOUT);
        struct piece piece = { i ? "stderr" : "stdout", wire_get(stream, TAG_DATA),
                               wire_get(stream, TAG_TAIL), wire_count(stream, TAG_SIZE, LARGEST),
                               wire_count(stream, TAG_OFFSET, LARGEST) };
        int64_t next = piece.start + (int64_t)piece.head.length;
        truncated |= piece.start > asked[i] || next < piece.total;
        auto_buf text = { 0 };
        if (as_base64)
            crypto_add_base64(&text, piece.head.data, piece.head.length);
        else
            next = write_text(&text, piece, asked[i], may_grow);
        json_set(result, piece.name, json_new_bytes(text.data, text.length));
        json_set_int(result, i ? "stderr_offset" : "stdout_offset", next);
    }
    json_set_bool(result, "truncated", truncated);
    if (as_base64)
        json_set_text(result, "encoding", "base64");
}

json_object *report_listeners(struct wire_view reply) {
    json_object *listeners = json_new_array();
    wire_each (item, reply, TAG_ITEM) {
        if (json_length(listeners) == MAX_LISTENERS)
            break;
        json_object *listener = json_push_object(listeners);
        report_text(listener, "protocol", item, TAG_SCHEME);
        report_text(listener, "address", item, TAG_ADDRESS);
        json_set_int(listener, "port", wire_count(item, TAG_PORT, UINT16_MAX));
        json_set_text(listener, "owner", wire_number(item, TAG_OURS) ? "sandbox" : "app");
    }
    return listeners;
}
