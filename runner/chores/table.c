#include "runner/chores/table.h"

#include <stdlib.h>
#include <string.h>

uint64_t table_hash(uint64_t hash, const void *data, size_t length) {
    for (const unsigned char *at = data; length--; at++)
        hash = (hash ^ *at) * UINT64_C(0x100000001b3);
    return hash;
}

// A key of 0 marks a free place.
static size_t find(const struct table *table, uint64_t key) {
    size_t at = (key ^ key >> 32) & (table->size - 1);
    while (table->keys[at] && table->keys[at] != key)
        at = (at + 1) & (table->size - 1);
    return at;
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        abort();
    return memory;
}

static void grow(struct table *table) {
    struct table larger = { .count = table->count, .size = table->size ? 2 * table->size : 1024 };
    larger.keys = zeroed(larger.size, sizeof *larger.keys);
    larger.texts = table->texts ? zeroed(larger.size, sizeof *larger.texts) : NULL;
    for (size_t i = 0; i < table->size; i++) {
        size_t at = find(&larger, table->keys[i]);
        larger.keys[at] = table->keys[i];
        if (table->texts && table->keys[i])
            larger.texts[at] = table->texts[i];
    }
    free(table->keys);
    free(table->texts);
    *table = larger;
}

void table_add(struct table *table, uint64_t key, const char *text) {
    if (!key || table_has(table, key))
        return;
    if (4 * table->count >= 3 * table->size)
        grow(table);
    size_t at = find(table, key);
    table->keys[at] = key;
    table->count++;
    if (text && !table->texts)
        table->texts = zeroed(table->size, sizeof *table->texts);
    if (text && !(table->texts[at] = strdup(text)))
        abort();
}

bool table_has(const struct table *table, uint64_t key) {
    return table->size && table->keys[find(table, key)];
}

const char *table_text(const struct table *table, uint64_t key) {
    return table->texts ? table->texts[find(table, key)] : NULL;
}

void table_free(struct table *table) {
    for (size_t i = 0; table->texts && i < table->size; i++)
        free(table->texts[i]);
    free(table->keys);
    free(table->texts);
    *table = (struct table){ 0 };
}
