#include "cli/table.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/utf8.h"

enum { GAP = 3 };

void table_add_row(struct table *table, const char *const *cells) {
    for (table->columns = 0; cells[table->columns]; table->columns++) {
        strings_add(&table->cells, cells[table->columns]);
        text_make_printable(table->cells.items[table->cells.count - 1]);
    }
}

char *table_shorten(const char *text, size_t most) {
    return strlen(text) <= most
               ? xstrdup(text)
               : xformat("%.*s...", (int)(most - utf8_unfinished_end(text, most)), text);
}

void table_print(struct table *table) {
    auto_free size_t *widths = xalloc(table->columns * sizeof *widths);
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % table->columns] = MAX(widths[i % table->columns], strlen(table->cells.items[i]));
    int owed = 0; // spaces, which are left out at the end of a line
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        if (*cell) {
            printf("%*s%s", owed, "", cell);
            owed = 0;
        }
        owed += (int)(widths[i % table->columns] - strlen(cell)) + GAP;
        if ((i + 1) % table->columns == 0) {
            putchar('\n');
            owed = 0;
        }
    }
    strings_free(&table->cells);
}
