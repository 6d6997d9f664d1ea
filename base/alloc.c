#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

void *must(void *allocated) {
    if (!allocated) {
        fputs("sidebox: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *xalloc(size_t size) {
    return must(calloc(1, size ? size : 1));
}

char *xstrdup(const char *text) {
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length) {
    return must(strndup(text, length));
}

char *xvformat(const char *format, va_list values) {
    char *text = NULL;
    return must(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *xformat(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text = xvformat(format, values);
    va_end(values);
    return text;
}

void xreplace(char **slot, char *owned) {
    free(*slot);
    *slot = owned;
}
