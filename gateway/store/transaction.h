// SQL statements with their parameters, put together on the loop for the store's thread.
#pragma once

#include "common/wire/frame.h"

// A parameter of a statement. Text that is NULL is SQL's NULL.
struct value {
    enum { VALUE_END, VALUE_NUMBER, VALUE_TEXT, VALUE_BYTES } type;
    int64_t number;
    struct wire_view bytes;
};
struct value value_number(int64_t number);
struct value value_text(const char *text);
struct value value_bytes(struct wire_view bytes);
#define VALUES(...) ((const struct value[]){ __VA_ARGS__, { VALUE_END } })

// Statements that take effect together or not at all. NULL is an empty one.
struct transaction {
    struct statement {
        const char *sql;
        struct value *values; // owned, with their bytes
    } * statements;
    size_t count;
    bool is_bulk; // it waits for all others, so that a person's decision is not behind a large copy
};
// `sql` is a literal, and may call the functions of functions.h. The values, if any, are copied.
void transaction_add(struct transaction **transaction, const char *sql, const struct value *values);
void transaction_free(struct transaction *transaction);
