#include "gateway/compose/splice.h"

#include <string.h>

#include "base/text.h"
#include "gateway/compose/document.h"
#include "gateway/compose/render.h"

enum outcome { FAILED, DONE, LOOK_AGAIN };

// Takes `with`.
static void replace(struct buf *text, size_t from, size_t to, struct buf *with) {
    auto_buf rest = { 0 };
    buf_add_text(&rest, text->data + to);
    buf_truncate(text, from);
    buf_format(text, "%s%s", buf_text(with), buf_text(&rest));
    buf_free(with);
}

static size_t line_start(const struct buf *text, size_t at) {
    const char *end = memrchr(text->data, '\n', at);
    return end ? (size_t)(end - text->data) + 1 : 0;
}

static size_t line_end(const struct buf *text, size_t at) {
    return at + strcspn(text->data + at, "\r\n");
}

static struct layout layout_at(const struct buf *text, size_t at) {
    const char *end = strchr(text->data + line_start(text, at), '\n');
    end = end ? end : strchr(text->data, '\n');
    size_t start = line_start(text, at);
    start += text_starts(text->data + start, TEXT_BOM) ? strlen(TEXT_BOM) : 0;
    return (struct layout){ at - start,
                            end && end > text->data && end[-1] == '\r' ? "\r\n" : "\n" };
}

static size_t after_colon(const struct buf *text, const struct element *key) {
    return key->end + strspn(text->data + key->end, " \t") + 1;
}

// Where the `-` before a block sequence's item is.
static size_t dash_of(const struct buf *text, const struct element *item) {
    const char *dash = memrchr(text->data, '-', item->start);
    return dash ? (size_t)(dash - text->data) : 0;
}

static bool is_in_flow(const struct element *element) {
    return element->parent && element->parent->is_flow;
}

// Takes the value, and gives it inside an object for each of the keys.
static json_object *nest(const char *const *keys, json_object *value) {
    if (!*keys)
        return value;
    json_object *object = json_new_object();
    json_set(object, *keys, nest(keys + 1, value));
    return object;
}

static void replace_value(struct buf *text, const struct element *old, json_object *value) {
    const struct element *key = element_key(old);
    bool is_scalar = old->kind == ELEMENT_SCALAR;
    size_t from = is_scalar                           ? old->content
                  : old->is_flow                      ? old->content - 1
                  : old->kind != ELEMENT_ALIAS && key ? after_colon(text, key)
                                                      : old->start;
    struct buf with = { 0 };
    char quote = old->quote;
    if (!quote && (!is_scalar || is_in_flow(old)))
        quote = '"';
    if (from && !old->quote && !strchr(" \t\n[,", text->data[from - 1]))
        buf_add_char(&with, ' ');
    render_value(&with, value, quote);
    replace(text, from, old->end, &with);
}

// `entry` is "key: value" for a mapping, and is taken.
static void add_to_flow(struct buf *text, const struct element *collection, struct buf *entry) {
    size_t at =
        collection->count ? collection->items[collection->count - 1]->end : collection->content;
    struct buf with = { 0 };
    buf_format(&with, "%s%s", collection->count ? ", " : "", buf_text(entry));
    buf_free(entry);
    replace(text, at, at, &with);
}

static void add_members(struct buf *text, const struct element *mapping, json_object *members) {
    struct buf with = { 0 };
    if (mapping->is_flow) {
        render_value(&with, members, '"');
        buf_truncate(&with, with.length - 1);
        buf_consume(&with, 1);
        add_to_flow(text, mapping, &with);
        return;
    }
    size_t at = line_end(text, mapping->end);
    render_block(&with, members, layout_at(text, mapping->items[0]->start));
    replace(text, at, at, &with);
}

// For a key that has no value yet, such as `volumes:`.
static void fill_null(struct buf *text, const struct element *null, json_object *members) {
    const struct element *key = element_key(null);
    if (is_in_flow(null) || *null->text || !key) {
        replace_value(text, null, members);
        return;
    }
    struct layout layout = layout_at(text, key->start);
    size_t at = line_end(text, null->end);
    struct buf with = { 0 };
    layout.indent += 2;
    render_block(&with, members, layout);
    replace(text, at, at, &with);
}

static enum outcome add_anchor(struct buf *text, const struct element *mapping) {
    const struct element *key = element_key(mapping);
    if (!key)
        return FAILED;
    struct buf with = { 0 };
    for (int number = 1; !with.length || strstr(text->data, with.data); number++) {
        buf_free(&with);
        buf_format(&with, " &inherited-%d", number);
    }
    replace(text, after_colon(text, key), after_colon(text, key), &with);
    return LOOK_AGAIN;
}

// A plain new key would hide the mapping that is inherited under its name.
static enum outcome merge_inherited(struct buf *text, const struct element *mapping,
                                    const char *key, const struct element *inherited) {
    if (!inherited->anchor)
        return add_anchor(text, inherited);
    struct buf entry = { 0 };
    if (mapping->is_flow) {
        buf_format(&entry, "%s: {<<: *%s}", key, inherited->anchor);
        add_to_flow(text, mapping, &entry);
        return LOOK_AGAIN;
    }
    struct layout layout = layout_at(text, mapping->items[0]->start);
    size_t at = line_end(text, mapping->end);
    buf_format(&entry, "%s%*s%s:%s%*s<<: *%s", layout.line_end, (int)layout.indent, "", key,
               layout.line_end, (int)layout.indent + 2, "", inherited->anchor);
    replace(text, at, at, &entry);
    return LOOK_AGAIN;
}

static enum outcome merge_alias(struct buf *text, const struct element *alias) {
    if (alias->target->kind != ELEMENT_MAPPING)
        return FAILED;
    struct buf with = { 0 };
    buf_format(&with, "{<<: *%s}", alias->target->anchor);
    replace(text, alias->start, alias->end, &with);
    return LOOK_AGAIN;
}

static enum outcome set_within(struct buf *text, const struct element *at, const char *const *path,
                               json_object *value) {
    if (!*path) {
        replace_value(text, at, value);
        return DONE;
    }
    if (at->kind == ELEMENT_ALIAS)
        return merge_alias(text, at);
    if (element_own(at, *path))
        return set_within(text, element_own(at, *path), path + 1, value);
    const struct element *inherited = path[1] ? element_get(at, *path) : NULL;
    if (inherited && !element_is_null(inherited))
        return inherited->kind == ELEMENT_MAPPING ? merge_inherited(text, at, *path, inherited)
                                                  : FAILED;
    auto_json *members = nest(path, json_object_get(value));
    if (element_is_null(at))
        fill_null(text, at, members);
    else if (at->kind == ELEMENT_MAPPING)
        add_members(text, at, members);
    else
        return FAILED;
    return DONE;
}

bool splice_set(struct buf *text, const char *const *path, json_object *value) {
    enum { MAX_LOOKS = 16 };
    enum outcome outcome = LOOK_AGAIN;
    for (int looks = 0; outcome == LOOK_AGAIN && looks < MAX_LOOKS; looks++) {
        auto_document *root = document_parse(buf_text(text), &(struct error){ 0 });
        outcome = root ? set_within(text, root, path, value) : FAILED;
    }
    return outcome == DONE;
}

static const struct element *own_at(const struct element *at, const char *const *path) {
    for (; at && *path; path++)
        at = element_own(at, *path);
    return at;
}

bool splice_append(struct buf *text, const char *const *path, json_object *item) {
    auto_document *root = document_parse(buf_text(text), &(struct error){ 0 });
    const struct element *sequence = own_at(root, path);
    if (!element_at(root, path) || element_is_null(sequence)) {
        auto_json *items = json_new_array();
        json_push(items, json_object_get(item));
        return splice_set(text, path, items);
    }
    if (!element_is(sequence, ELEMENT_SEQUENCE))
        return false;
    struct buf with = { 0 };
    if (sequence->is_flow) {
        render_value(&with, item, '"');
        add_to_flow(text, sequence, &with);
        return true;
    }
    const struct element *last = sequence->items[sequence->count - 1];
    struct layout layout = layout_at(text, dash_of(text, last));
    size_t at = line_end(text, last->end);
    buf_format(&with, "%s%*s- ", layout.line_end, (int)layout.indent, "");
    render_value(&with, item, last->quote);
    replace(text, at, at, &with);
    return true;
}

static void remove_from_flow(struct buf *text, const struct element *first,
                             const struct element *last) {
    const struct element *collection = last->parent;
    size_t i = 0;
    while (collection->items[i] != first)
        i++;
    if (i)
        replace(text, collection->items[i - 1]->end, last->end, &(struct buf){ 0 });
    else
        replace(text, first->start, collection->items[1 + (first != last)]->start,
                &(struct buf){ 0 });
}

// With the line end before them, since the file's last line may have none of its own.
static bool remove_lines(struct buf *text, size_t start, size_t end) {
    size_t from = line_start(text, start);
    if (from < 2 || from + strspn(text->data + from, " ") != start)
        return false;
    replace(text, from - 1 - (text->data[from - 2] == '\r'), line_end(text, end),
            &(struct buf){ 0 });
    return true;
}

bool splice_remove(struct buf *text, const char *const *path) {
    auto_document *root = document_parse(buf_text(text), &(struct error){ 0 });
    const struct element *value = own_at(root, path);
    while (value && value->parent && value->parent->count == (element_key(value) ? 2U : 1U))
        value = value->parent;
    if (!value || !value->parent)
        return false;
    const struct element *key = element_key(value);
    if (!is_in_flow(value))
        return remove_lines(text, key ? key->start : dash_of(text, value), value->end);
    remove_from_flow(text, key ? key : value, value);
    return true;
}
