// An intrusive doubly linked list. All zeroes is an empty list, or a node that is in none.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/alloc.h"

struct list {
    struct node *first, *last;
    size_t count;
};

struct node {
    struct node *next, *previous;
    struct list *list;
};

static inline void list_insert(struct list *list, struct node *node, struct node *next) {
    *node = (struct node){ next, next ? next->previous : list->last, list };
    *(node->previous ? &node->previous->next : &list->first) = node;
    *(next ? &next->previous : &list->last) = node;
    list->count++;
}

static inline void list_append(struct list *list, struct node *node) {
    list_insert(list, node, NULL);
}

// Does nothing to a node that is in no list.
static inline void list_remove(struct node *node) {
    struct list *list = node->list;
    if (!list)
        return;
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    list->count--;
    *node = (struct node){ 0 };
}

static inline void list_move_all(struct list *from, struct list *to) {
    for (struct node *node; (node = from->first);) {
        list_remove(node);
        list_append(to, node);
    }
}

static inline void *list_item(struct node *node, size_t offset) {
    return node ? (char *)node - offset : NULL;
}

// The next two expect the item's link to be a member named `node`.
#define list_first(list, type) ((type *)list_item((list)->first, offsetof(type, node)))

// The body may remove the current item, and no other.
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` declare a variable
#define list_each(type, item, list)                                                       \
    for (type *item = list_first(list, type), *item##_next = NULL;                        \
         (item) && (item##_next = list_item((item)->node.next, offsetof(type, node)), 1); \
         (item) = item##_next)
// NOLINTEND(bugprone-macro-parentheses)
