#include "gateway/tools/files/read_result.h"

#include <sys/param.h>

#include "base/utf8.h"
#include "files/search.h"
#include "gateway/filter/fit.h"
#include "gateway/tools/report.h"

enum { DEFAULT_BYTES = 10240, LONGEST_CHARACTER = 6 };

int64_t read_result_most(const struct call *call) {
    return json_get(call->arguments, "max_bytes") ? json_get_int(call->arguments, "max_bytes")
                                                  : DEFAULT_BYTES;
}

void read_result_write_range(const struct call *call, struct wire_out *fields) {
    wire_put_number(fields, TAG_OFFSET, json_get_int(call->arguments, "offset"));
    wire_put_number(fields, TAG_MAX, read_result_most(call));
    wire_put_text(fields, TAG_CONTAINS, json_get_text(call->arguments, "contains"));
}

static void set_range(struct call *call, int64_t size, int64_t offset, int64_t next) {
    json_set_int(call->result, "size", size);
    json_set_int(call->result, "offset", offset);
    json_set_int(call->result, "next_offset", next);
    json_set_bool(call->result, "truncated", next < size);
}

static void set_content(struct call *call, const char *data, size_t length, int64_t offset,
                        int64_t size) {
    const char *asked = json_get_text(call->arguments, "encoding");
    bool as_base64 = asked ? text_is(asked, "base64") : length && memchr(data, '\0', length);
    auto_buf content = { 0 };
    if (as_base64) {
        crypto_add_base64(&content, data, length);
    } else if (length) {
        size_t orphans = offset ? utf8_orphaned_start(data, length) : 0;
        size_t unfinished = offset + (int64_t)length < size
                                ? utf8_unfinished_end(data + orphans, length - orphans)
                                : 0;
        length -= unfinished < length ? unfinished : 0;
        if (call->is_for_model && size)
            length = orphans + fit_start((struct fit){ data + orphans, length - orphans },
                                         (size_t)MAX(read_result_most(call), LONGEST_CHARACTER));
        buf_add(&content, data + orphans, length - orphans);
        if (!utf8_is_valid(content.data, content.length))
            call_note(call,
                      "Bytes that are not UTF-8 were replaced; encoding \"base64\" is exact.");
    }
    json_set(call->result, "content", json_new_bytes(content.data, content.length));
    json_set_text(call->result, "encoding", as_base64 ? "base64" : "utf-8");
    set_range(call, size, offset, offset + (int64_t)length);
}

// A search reads further than the lines that it gives.
static void set_matches(struct call *call, struct wire_view lines, int64_t size, int64_t offset,
                        int64_t next) {
    set_content(call, lines.data, lines.length, 0, 0);
    set_range(call, size, offset, next);
    if (next < size)
        call_note(call, "The search stopped at next_offset; pass that as offset to go on. For the "
                        "newest matches, use a negative offset.");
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
    set_range(call, count, offset, count);
    json_set_bool(call->result, "truncated", is_cut);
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
    }
    return entries;
}

void read_result_from_runner(struct call *call, struct wire_view reply) {
    struct wire_view data = wire_get(reply, TAG_DATA);
    int64_t size = wire_number(reply, TAG_SIZE), next = wire_number(reply, TAG_NEXT);
    int64_t offset = wire_count(reply, TAG_OFFSET, INT64_MAX / 2);
    if (data.data && wire_has(reply, TAG_NEXT)) {
        set_matches(call, data, size, offset, next);
    } else if (data.data) {
        set_content(call, data.data, data.length, offset, size);
    } else {
        json_set(call->result, "entries", entries_in(reply));
        set_range(call, size, offset, next);
    }
}

void read_result_from_archive(struct call *call, const struct archive_content *content,
                              int64_t offset) {
    if (content->entries) {
        set_page(call, content->entries, content->cut);
        if (content->cut)
            call_note(call,
                      "The Engine lists a folder by sending all that is below it, and this one is "
                      "too large. Entries are missing; name a file or a smaller folder.");
        return;
    }
    struct wire_view rest = { buf_text(content->bytes) + offset,
                              content->bytes->length - (size_t)offset };
    const char *wanted = json_get_text(call->arguments, "contains");
    size_t most = (size_t)read_result_most(call);
    if (!wanted) {
        set_content(call, rest.data, MIN(rest.length, most), offset, content->size);
        return;
    }
    struct search search = { { wanted, strlen(wanted) }, most };
    size_t searched = search_lines(&search, rest, (int64_t)content->bytes->length >= content->size);
    set_matches(call, wire_written(&search.found), content->size, offset,
                offset + (int64_t)searched);
    wire_free(&search.found);
}
