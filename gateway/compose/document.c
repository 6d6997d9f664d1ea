#include "gateway/compose/document.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <yaml.h>

#include "base/json.h"
#include "base/text.h"

enum { MAX_DEPTH = 32, MAX_MERGED = 1000 };

struct reader {
    const char *text;
    size_t index, offset; // of one character
    struct lh_table *anchors;
    struct element *root, *open;
    size_t depth, documents;
};

// libyaml's marks count characters. They are asked for nearly in order.
static size_t offset_of(struct reader *reader, yaml_mark_t mark) {
    for (; reader->index > mark.index; reader->index--)
        while ((reader->text[--reader->offset] & 0xC0) == 0x80)
            continue;
    for (; reader->index < mark.index && reader->text[reader->offset]; reader->index++)
        while ((reader->text[++reader->offset] & 0xC0) == 0x80)
            continue;
    return reader->offset;
}

static struct element *add_element(struct reader *reader, const yaml_event_t *event,
                                   enum element_kind kind, const yaml_char_t *anchor) {
    struct element *element = xalloc(sizeof *element), *parent = reader->open;
    *element = (struct element){ kind, offset_of(reader, event->start_mark), .parent = parent,
                                 .anchor = xstrdup((const char *)anchor) };
    element->content = element->end = offset_of(reader, event->end_mark);
    if (anchor) {
        lh_table_delete(reader->anchors, element->anchor);
        lh_table_insert(reader->anchors, element->anchor, element);
    }
    if (!parent)
        return reader->root = element;
    if (!(parent->count & (parent->count - 1)))
        parent->items = must(reallocarray(parent->items, 2 * parent->count + 1, sizeof(void *)));
    return parent->items[parent->count++] = element;
}

static void add_scalar(struct reader *reader, const yaml_event_t *event) {
    struct element *scalar = add_element(reader, event, ELEMENT_SCALAR, event->data.scalar.anchor);
    const char *text = reader->text;
    size_t at = scalar->start;
    scalar->text = xstrdup((const char *)event->data.scalar.value);
    // A block scalar's span takes in the blank lines after it.
    while (scalar->end > at && isspace((unsigned char)text[scalar->end - 1]))
        scalar->end--;
    while (at < scalar->end && strchr("&!", text[at])) {
        at += strcspn(text + at, " \t\r\n");
        at += strspn(text + at, " \t\r\n");
    }
    scalar->content = at < scalar->end ? at : scalar->end;
    if (at < scalar->end && strchr("\"'", text[at]))
        scalar->quote = text[at];
}

static void open_collection(struct reader *reader, struct element *collection, bool is_flow) {
    collection->is_flow = is_flow;
    reader->open = collection;
    reader->depth++;
}

// A block collection's own end lies past the comments that follow it.
static void close_collection(struct reader *reader, const yaml_event_t *event) {
    struct element *collection = reader->open;
    collection->end = collection->is_flow || !collection->count
                          ? offset_of(reader, event->end_mark)
                          : collection->items[collection->count - 1]->end;
    reader->open = collection->parent;
    reader->depth--;
}

static int add_alias(struct reader *reader, const yaml_event_t *event, struct error *err) {
    void *target = NULL;
    if (!lh_table_lookup_ex(reader->anchors, event->data.alias.anchor, &target))
        return error_set(err, ERR_INVALID, "line %zu: an alias names no anchor",
                         event->start_mark.line + 1);
    add_element(reader, event, ELEMENT_ALIAS, NULL)->target = target;
    return 0;
}

static int take_event(struct reader *reader, const yaml_event_t *event, struct error *err) {
    if (event->type == YAML_DOCUMENT_START_EVENT && reader->documents++)
        return error_set(err, ERR_UNAVAILABLE, "it holds several documents");
    if (reader->depth > MAX_DEPTH)
        return error_set(err, ERR_UNAVAILABLE, "it is nested more than %d deep", MAX_DEPTH);
    if (event->type == YAML_ALIAS_EVENT)
        return add_alias(reader, event, err);
    if (event->type == YAML_SCALAR_EVENT)
        add_scalar(reader, event);
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        open_collection(
            reader, add_element(reader, event, ELEMENT_SEQUENCE, event->data.sequence_start.anchor),
            event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE);
    else if (event->type == YAML_MAPPING_START_EVENT)
        open_collection(
            reader, add_element(reader, event, ELEMENT_MAPPING, event->data.mapping_start.anchor),
            event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE);
    else if (reader->open &&
             (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT))
        close_collection(reader, event);
    return 0;
}

static int read_events(struct reader *reader, yaml_parser_t *parser, struct error *err) {
    for (bool has_ended = false; !has_ended;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return error_set(err, ERR_INVALID, "line %zu: %s", parser->problem_mark.line + 1,
                             parser->problem);
        has_ended = event.type == YAML_STREAM_END_EVENT;
        int result = take_event(reader, &event, err);
        yaml_event_delete(&event);
        if (result < 0)
            return -1;
    }
    return reader->root ? 0 : error_set(err, ERR_UNAVAILABLE, "it is empty");
}

struct element *document_parse(const char *text, struct error *err) {
    size_t first = text_starts(text, TEXT_BOM) ? strlen(TEXT_BOM) : 0; // libyaml does not count it
    struct reader reader = { text, 0, first, must(lh_kchar_table_new(16, NULL)) };
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        must(NULL);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    if (read_events(&reader, &parser, err) < 0)
        document_free(&reader.root);
    yaml_parser_delete(&parser);
    lh_table_free(reader.anchors);
    return reader.root;
}

void document_free(struct element **root) {
    struct element *element = TAKE(*root);
    if (!element)
        return;
    for (size_t i = 0; i < element->count; i++)
        document_free(&element->items[i]);
    free(element->items);
    free(element->text);
    free(element->anchor);
    free(element);
}

bool element_is(const struct element *element, enum element_kind kind) {
    return element && element->kind == kind;
}

const struct element *element_resolve(const struct element *element) {
    return element_is(element, ELEMENT_ALIAS) ? element->target : element;
}

const char *element_text(const struct element *element) {
    return element ? element_resolve(element)->text : NULL;
}

bool element_is_null(const struct element *element) {
    return element_is(element, ELEMENT_SCALAR) && !element->quote &&
           text_is_one_of(element->text, WORDS("", "~", "null"));
}

const struct element *element_own(const struct element *collection, const char *key) {
    if (element_is(collection, ELEMENT_SEQUENCE) && *key == '#') {
        size_t index = strtoul(key + 1, NULL, 10);
        return index < collection->count ? collection->items[index] : NULL;
    }
    for (size_t i = 0; element_is(collection, ELEMENT_MAPPING) && i + 1 < collection->count; i += 2)
        if (text_is(element_text(collection->items[i]), key))
            return collection->items[i + 1];
    return NULL;
}

// Merges can form a loop, or grow exponentially, so only so many are followed.
static const struct element *find_merged(const struct element *from, const char *key, int *left) {
    from = element_resolve(from);
    if (!from || --*left < 0)
        return NULL;
    const struct element *found = NULL;
    if (from->kind != ELEMENT_SEQUENCE)
        return (found = element_own(from, key)) ? found
                                                : find_merged(element_own(from, "<<"), key, left);
    for (size_t i = 0; !found && i < from->count; i++)
        found = find_merged(from->items[i], key, left);
    return found;
}

const struct element *element_get(const struct element *collection, const char *key) {
    int left = MAX_MERGED;
    collection = element_resolve(collection);
    return element_resolve(element_is(collection, ELEMENT_MAPPING)
                               ? find_merged(collection, key, &left)
                               : element_own(collection, key));
}

const struct element *element_at(const struct element *root, const char *const *path) {
    for (; root && *path; path++)
        root = element_get(root, *path);
    return root;
}

const struct element *element_key(const struct element *value) {
    const struct element *mapping = value->parent;
    for (size_t i = 1; element_is(mapping, ELEMENT_MAPPING) && i < mapping->count; i += 2)
        if (mapping->items[i] == value)
            return mapping->items[i - 1];
    return NULL;
}

struct element_index element_index(size_t index) {
    struct element_index key;
    snprintf(key.text, sizeof key.text, "#%zu", index);
    return key;
}
