// The parts of a text that are secrets. Pure.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct span {
    size_t start, end;
};

// All zeroes is none.
struct spans {
    struct span *items;
    size_t count;
};

#define spans_each(name, spans)                      \
    for (const struct span *(name) = (spans)->items; \
         (name) && (name) < (spans)->items + (spans)->count; (name)++)

void spans_add(struct spans *spans, size_t start, size_t end); // unless it is empty
// Puts them in order, and joins those that overlap. What follows needs that.
void spans_tidy(struct spans *spans);
// The index of the first one that ends after a position; `count` if there is none.
size_t spans_after(const struct spans *spans, size_t position);
bool spans_touch(const struct spans *spans, struct span range);

void spans_free(struct spans *spans);
#define auto_spans __attribute__((cleanup(spans_free))) struct spans
