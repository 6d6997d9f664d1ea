// A YAML document as a tree that knows where each part of it lies in the text. Pure.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum element_kind { ELEMENT_SCALAR, ELEMENT_ALIAS, ELEMENT_SEQUENCE, ELEMENT_MAPPING };

struct element {
    enum element_kind kind;
    // Offsets in bytes. `content` is past a scalar's anchor and tag, or a flow collection's
    // bracket.
    size_t start, content, end;
    char *text, *anchor; // either may be NULL
    char quote;          // of a scalar; 0 if it is plain or a block
    bool is_flow;        // of a collection
    struct element *parent;
    const struct element *target; // of an alias
    struct element **items;       // of a mapping: a key, its value, the next key
    size_t count;
};

// Fails with ERR_INVALID for text that is not YAML, and with ERR_UNAVAILABLE for several documents.
// An error gives a line's number, and none of its text.
struct element *document_parse(const char *text, struct error *err);
void document_free(struct element **root);
#define auto_document __attribute__((cleanup(document_free))) struct element

// These accept NULL, and lend an element or give NULL. A key such as "#2" is a sequence's item.
// The first finds what is written in that very place. The others see what aliases and `<<` bring,
// and never give an alias.
const struct element *element_own(const struct element *collection, const char *key);
const struct element *element_get(const struct element *collection, const char *key);
const struct element *element_at(const struct element *root, const char *const *path);
const struct element *element_resolve(const struct element *element);

bool element_is(const struct element *element, enum element_kind kind);
bool element_is_null(const struct element *element);
const char *element_text(const struct element *element); // of a scalar, or an alias of one
// The key that a mapping has this value under; NULL for anything else.
const struct element *element_key(const struct element *value);

struct element_index {
    char text[24];
};
struct element_index element_index(size_t index); // as a key
