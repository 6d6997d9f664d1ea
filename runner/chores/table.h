// A set of 64-bit keys, each perhaps with a text. It is small, since it may hold every file of a
// mount.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// All zeroes is an empty one.
struct table {
    uint64_t *keys;
    char **texts; // NULL until one is added
    size_t count, size;
};

#define TABLE_FIRST_HASH UINT64_C(0xcbf29ce484222325)
uint64_t table_hash(uint64_t hash, const void *data, size_t length);

void table_add(struct table *table, uint64_t key,
               const char *text); // copies the text, or takes NULL
bool table_has(const struct table *table, uint64_t key);
const char *table_text(const struct table *table, uint64_t key); // lent, or NULL
void table_free(struct table *table);
