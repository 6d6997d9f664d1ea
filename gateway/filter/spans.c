#include "gateway/filter/spans.h"

#include <sys/param.h>

#include "base/alloc.h"

void spans_add(struct spans *spans, size_t start, size_t end) {
    if (end <= start)
        return;
    // The room doubles whenever the count reaches a power of two.
    if (!(spans->count & (spans->count - 1)))
        spans->items = must(reallocarray(spans->items, 2 * spans->count + 1, sizeof *spans->items));
    spans->items[spans->count++] = (struct span){ start, end };
}

static int by_start(const void *a, const void *b) {
    const struct span *one = a, *other = b;
    return (one->start > other->start) - (one->start < other->start);
}

void spans_tidy(struct spans *spans) {
    if (!spans->count)
        return;
    qsort(spans->items, spans->count, sizeof *spans->items, by_start);
    struct span *last = spans->items;
    for (const struct span *next = last + 1; next < spans->items + spans->count; next++) {
        if (next->start < last->end)
            last->end = MAX(last->end, next->end);
        else
            *++last = *next;
    }
    spans->count = (size_t)(last - spans->items) + 1;
}

size_t spans_after(const struct spans *spans, size_t position) {
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].end > position)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool spans_touch(const struct spans *spans, struct span range) {
    size_t first = spans_after(spans, range.start);
    return first < spans->count && spans->items[first].start < range.end;
}

void spans_free(struct spans *spans) {
    free(spans->items);
    *spans = (struct spans){ 0 };
}
