// Allocation that cannot fail (the process aborts instead), and scope-bound freeing.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> // MIN and MAX

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

// Returns its argument, or aborts if that is NULL. For allocations that a library made.
void *must(void *allocated) __attribute__((returns_nonnull));

// The caller frees what these return. xalloc gives zeroed memory; xstrdup passes NULL through.
void *xalloc(size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvformat(const char *format, va_list values) PRINTF(1, 0) __attribute__((returns_nonnull));

// Frees *slot and stores `owned` in its place.
void xreplace(char **slot, char *owned);

static inline void free_slot(void *slot) {
    free(*(void **)slot);
}
#define auto_free __attribute__((cleanup(free_slot)))

// Moves a pointer out of a variable, so that the variable's cleanup leaves it alone.
#define TAKE(variable)                         \
    ({                                         \
        __typeof__(variable) taken = variable; \
        (variable) = NULL;                     \
        taken;                                 \
    })
