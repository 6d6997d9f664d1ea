#include "gateway/tools/files/tags.h"

#include "gateway/filter/file_mask.h"
#include "gateway/tools/disclosure.h"

enum { READ_SECONDS = 10 };

struct untagging {
    struct op op;
    struct call *call;
    struct op *step;
    struct wire_out *fields;
    void (*then)(struct call *call);
};

static void untagging_free(struct op *op) {
    struct untagging *untagging = CONTAINER_OF(op, struct untagging, op);
    op_cancel(&untagging->step);
    free(untagging);
}

// A tag that the file holds as such stands for itself.
static void gather_secrets(const struct call *call, struct wire_view reply,
                           struct strings *secrets) {
    struct wire_view file = wire_get(reply, TAG_DATA);
    auto_masker masker = { 0 };
    auto_spans spans = { 0 };
    auto_free char *path = wire_text(reply, TAG_PATH);
    disclosure_for_files(&masker, call, call->session->blueprint);
    for (size_t i = 0; i < masker.secrets.count; i++)
        strings_add(secrets, masker.secrets.items[i]);
    if (!file.length)
        return;
    file_mask_find(&masker, path, file.data, file.length, &spans);
    for (const char *at = file.data;
         (at = mask_find_tag(at, file.length - (size_t)(at - file.data))); at++)
        spans_add(&spans, (size_t)(at - file.data), (size_t)(at - file.data) + MASK_TAG_LENGTH);
    spans_each (span, &spans) {
        auto_free char *secret = xstrndup(file.data + span->start, span->end - span->start);
        strings_add(secrets, secret);
    }
}

static int rewrite(struct wire_out *fields, const struct strings *secrets, struct error *err) {
    struct wire_view old = wire_written(fields);
    auto_wire rewritten = { 0 };
    static const enum wire_tag tags[] = { TAG_DATA, TAG_OLD_DATA, TAG_PATH,
                                          TAG_ROOT, TAG_IN_APP,   TAG_MODE };
    for (const enum wire_tag *tag = tags; tag < tags + COUNT(tags); tag++) {
        struct wire_view value = wire_get(old, *tag);
        auto_buf text = { 0 };
        bool is_text = *tag == TAG_DATA || *tag == TAG_OLD_DATA;
        const char *unknown =
            is_text && value.data ? mask_put_back(&text, value.data, value.length, secrets) : NULL;
        if (unknown)
            return error_set(
                err, ERR_INVALID,
                "%.*s stands for no secret of this file or of an app that this key may "
                "enter, so nothing was written. Read the file again, or write the value itself",
                MASK_TAG_LENGTH, unknown);
        if (value.data)
            wire_put(&rewritten, *tag, is_text ? text.data : value.data,
                     is_text ? text.length : value.length);
    }
    fields->length = 0;
    wire_append(fields, rewritten.data, rewritten.length);
    return 0;
}

// A file that cannot be read has no secrets to give.
static void on_read(void *owner, const struct link_reply *reply, const struct error *unused) {
    struct untagging *untagging = owner;
    auto_strings secrets = { 0 };
    struct error err;
    gather_secrets(untagging->call, reply->fields, &secrets);
    op_end(&untagging->op);
    if (rewrite(untagging->fields, &secrets, &err) < 0)
        call_fail(untagging->call, &err);
    else
        untagging->then(untagging->call);
    op_free(&untagging->op);
}

static bool has_tag(struct wire_view text) {
    return text.length && mask_find_tag(text.data, text.length);
}

void tags_put_back(struct call *call, struct wire_out *fields, void (*then)(struct call *call)) {
    struct wire_view written = wire_written(fields);
    if (arguments_ask_for_bytes(call->arguments) ||
        !(has_tag(wire_get(written, TAG_DATA)) || has_tag(wire_get(written, TAG_OLD_DATA)))) {
        then(call);
        return;
    }
    auto_wire request = { 0 };
    static const enum wire_tag place[] = { TAG_PATH, TAG_ROOT, TAG_IN_APP };
    for (const enum wire_tag *tag = place; tag < place + COUNT(place); tag++)
        if (wire_has(written, *tag))
            wire_put(&request, *tag, wire_get(written, *tag).data, wire_get(written, *tag).length);
    wire_put_number(&request, TAG_MAX, WIRE_MAX_READ);
    wire_put_number(&request, TAG_AS_TEXT, true);
    struct untagging *untagging = xalloc(sizeof *untagging);
    *untagging = (struct untagging){ .call = call, .fields = fields, .then = then };
    op_begin(&untagging->op, &call->step, untagging_free);
    session_ask(call->session, call->caller->key->name, &untagging->step, WIRE_READ, &request,
                READ_SECONDS, on_read, untagging);
}
