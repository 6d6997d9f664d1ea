#include "gateway/tools/files/read_result.h"

#include <sys/param.h>

#include "common/files/wide.h"
#include "gateway/filter/file_mask.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/files/content.h"

enum { DEFAULT_BYTES = 10240 };

int64_t read_result_most(const struct call *call) {
    return json_get(call->arguments, "max_bytes") ? json_get_int(call->arguments, "max_bytes")
                                                  : DEFAULT_BYTES;
}

void read_result_write_range(const struct call *call, struct wire_out *fields) {
    wire_put_number(fields, TAG_OFFSET, json_get_int(call->arguments, "offset"));
    wire_put_number(fields, TAG_MAX, read_result_most(call));
    wire_put_number(fields, TAG_MARGIN, FILE_MASK_MARGIN);
    wire_put_number(fields, TAG_AS_TEXT, !arguments_ask_for_bytes(call->arguments));
    wire_put_text(fields, TAG_CONTAINS, json_get_text(call->arguments, "contains"));
}

static int by_name(const void *a, const void *b) {
    return strcmp(json_get_text_or(*(json_object *const *)a, "name", ""),
                  json_get_text_or(*(json_object *const *)b, "name", ""));
}

// For a listing that comes whole and in no order, as the Engine's does.
static void set_page(struct call *call, json_object *all, bool is_cut) {
    const char *wanted = json_get_text(call->arguments, "contains");
    auto_json *kept = json_new_array();
    json_object_array_sort(all, by_name);
    json_each (entry, all)
        if (!wanted || strcasestr(json_get_text_or(entry, "name", ""), wanted))
            json_push(kept, json_object_get(entry));
    int64_t count = (int64_t)json_length(kept), offset = json_get_int(call->arguments, "offset");
    offset = offset < 0 ? MAX(count + offset, 0) : MIN(offset, count);
    json_object *entries = json_set_array(call->result, "entries");
    for (int64_t i = offset; i < count; i++)
        json_push(entries, json_object_get(json_at(kept, (size_t)i)));
    content_set_range(call, count, offset, count);
    json_set_bool(call->result, "truncated", is_cut);
}

static void describe_access(json_object *described, struct wire_view fields) {
    archive_describe_access(described, (uint32_t)wire_number(fields, TAG_UID),
                            (uint32_t)wire_number(fields, TAG_GID),
                            (uint32_t)wire_number(fields, TAG_MODE));
}

static json_object *entries_in(struct wire_view reply) {
    json_object *entries = json_new_array();
    wire_each (item, reply, TAG_ITEM) {
        if (json_length(entries) == ARCHIVE_MAX_ENTRIES)
            break;
        json_object *entry = json_push_object(entries);
        report_text(entry, "name", item, TAG_PATH);
        report_text(entry, "type", item, TAG_KIND);
        json_set_int(entry, "size", wire_number(item, TAG_SIZE));
        describe_access(entry, item);
    }
    return entries;
}

// No secret can be found in the bytes of such a file, but only in its text.
static bool refuses_wide(struct call *call, const char *encoding) {
    bool is_refused =
        arguments_ask_for_bytes(call->arguments) && call->caller->key->scope < SCOPE_WRITE;
    if (is_refused)
        call_refuse(call, ERR_FORBIDDEN,
                    "the file is text in %.10s, whose bytes cannot be masked, so they need a "
                    "key with the write scope. Leave encoding out to read its text",
                    encoding);
    else if (!arguments_ask_for_bytes(call->arguments))
        call_note(call,
                  "The file is in %.10s. Its size and offsets are those of its text in UTF-8.",
                  encoding);
    return is_refused;
}

void read_result_from_runner(struct call *call, struct wire_view reply,
                             void (*then)(struct call *call)) {
    int64_t size = wire_number(reply, TAG_SIZE), next = wire_number(reply, TAG_NEXT);
    int64_t offset = wire_count(reply, TAG_OFFSET, INT64_MAX / 2);
    describe_access(call->result, reply);
    if (!wire_is(wire_get(reply, TAG_KIND), "file")) {
        json_set(call->result, "entries", entries_in(reply));
        content_set_range(call, size, offset, next);
        then(call);
        return;
    }
    auto_free char *encoding = wire_text(reply, TAG_ENCODING);
    if (*encoding && refuses_wide(call, encoding))
        return;
    content_start(call,
                  &(struct content_request){ call->session->blueprint, size,
                                             (size_t)read_result_most(call), offset, next, then });
    wire_each (item, reply, TAG_ITEM)
        content_add(call, wire_get(item, TAG_DATA), wire_count(item, TAG_OFFSET, INT64_MAX / 2),
                    wire_count(item, TAG_NEXT, INT64_MAX / 2));
}

void read_result_from_archive(struct call *call, const struct blueprint *blueprint,
                              const struct archive_content *content, int64_t offset) {
    archive_describe_access(call->result, content->uid, content->gid, content->mode);
    if (content->entries) {
        set_page(call, content->entries, content->cut);
        if (content->cut)
            call_note(call,
                      "The Engine lists a folder by sending all that is below it, and this one is "
                      "too large. Entries are missing; name a file or a smaller folder.");
        call_succeed(call);
        return;
    }
    struct wire_view bytes = { buf_text(content->bytes), content->bytes->length };
    const struct wide *wide = wide_of_bytes(bytes);
    if (wide && !arguments_ask_for_bytes(call->arguments)) {
        call_refuse(call, ERR_INVALID,
                    "the file is in %s, which can be read from an image only through a "
                    "debugger, while the app runs. A write key gets its bytes with encoding "
                    "\"base64\"",
                    wide->name);
    } else if (!wide || !refuses_wide(call, wide->name)) {
        content_start(call, &(struct content_request){ blueprint, content->size,
                                                       (size_t)read_result_most(call), offset,
                                                       (int64_t)bytes.length, call_succeed });
        content_add(call, bytes, 0, offset);
    }
}
