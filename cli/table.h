// Text in aligned columns, as `docker ps` prints it.
#pragma once

#include "base/text.h"

struct table {
    size_t columns;
    struct strings cells;
};

// Every row has as many cells as the first. Control characters in them are replaced.
void table_add_row(struct table *table, const char *const *cells);

// Gives the start of a text for a cell, with a mark if that is not all. The caller frees it.
char *table_shorten(const char *text, size_t most);
// Prints it to stdout, and frees it.
void table_print(struct table *table);
