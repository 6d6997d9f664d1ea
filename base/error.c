#include "base/error.h"

#include <stdio.h>

void error_vformat(struct error *err, enum error_kind kind, const char *format, va_list values) {
    // Formatted apart from err->text, which may be one of the values.
    auto_free char *text = xvformat(format, values);
    err->kind = kind;
    err->advice = ADVICE_NONE;
    err->conflicts = NULL;
    snprintf(err->text, sizeof err->text, "%s", text);
}

void error_format(struct error *err, enum error_kind kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    error_vformat(err, kind, format, values);
    va_end(values);
}

void error_prefix(struct error *err, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *prefix = xvformat(format, values);
    va_end(values);
    enum advice advice = err->advice;
    error_format(err, err->kind, "%s: %s", prefix, err->text);
    err->advice = advice;
}
