#include "gateway/store/transaction.h"

#include "base/alloc.h"

struct value value_number(int64_t number) {
    return (struct value){ VALUE_NUMBER, number };
}

struct value value_text(const char *text) {
    return (struct value){ VALUE_TEXT, .bytes = { text, text ? strlen(text) : 0 } };
}

struct value value_bytes(struct wire_view bytes) {
    return (struct value){ VALUE_BYTES, .bytes = { bytes.data ? bytes.data : "", bytes.length } };
}

// One block holds the values, and then their bytes.
static struct value *copy_values(const struct value *values) {
    size_t count = 0, size = 0;
    for (; values && values[count].type; count++)
        size += values[count].bytes.length;
    struct value *copy = xalloc((count + 1) * sizeof *copy + size);
    char *bytes = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; bytes += copy[i++].bytes.length) {
        copy[i] = values[i];
        if (values[i].bytes.data)
            copy[i].bytes.data = memcpy(bytes, values[i].bytes.data, values[i].bytes.length);
    }
    return copy;
}

void transaction_add(struct transaction **transaction, const char *sql,
                     const struct value *values) {
    struct transaction *all = *transaction = *transaction ? *transaction : xalloc(sizeof *all);
    all->statements = must(reallocarray(all->statements, all->count + 1, sizeof *all->statements));
    all->statements[all->count++] = (struct statement){ sql, copy_values(values) };
}

void transaction_free(struct transaction *transaction) {
    if (!transaction)
        return;
    for (size_t i = 0; i < transaction->count; i++)
        free(transaction->statements[i].values);
    free(transaction->statements);
    free(transaction);
}
