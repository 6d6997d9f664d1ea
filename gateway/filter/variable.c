#include "gateway/filter/variable.h"

#include <string.h>

#include "base/text.h"
#include "gateway/filter/secret.h"
#include "gateway/filter/setting.h"
#include "gateway/filter/spot.h"
#include "gateway/filter/spot_lines.h"

// What separates the fields of a URL, a list, a command line or a piece of code.
#define SEPARATORS " \t\r\n,;&?=\"'(){}[]<>|"

enum { LONGEST_JUDGED = 16384 };

static bool is_structured(const char *value, const struct spans *marked) {
    return marked->count || strstr(value, "://") || strpbrk(value, " \n") || strchr("{[-", *value);
}

static bool is_recovery_phrase(const char *value) {
    auto_strings words = { 0 };
    if (text_is_made_of(value, "abcdefghijklmnopqrstuvwxyz "))
        strings_split(&words, value);
    return words.count >= 12;
}

// Around a secret that was spotted, the rest of its field is judged piece by piece.
static void hide_odd_fields(const char *variable, size_t start, const struct spans *marked,
                            struct spans *spans) {
    for (size_t at = start; variable[at];) {
        size_t next = spans_after(marked, at), end = at + strcspn(variable + at, SEPARATORS);
        if (next < marked->count && marked->items[next].start <= at) {
            at = marked->items[next].end;
            continue;
        }
        if (next < marked->count)
            end = MIN(end, marked->items[next].start);
        auto_free char *field = xstrndup(variable + at, end - at);
        size_t plain = setting_plain_start(field);
        spans_add(spans, at + plain, end);
        at = MAX(end, at + 1);
    }
}

void variable_find_secrets(const char *variable, struct spans *spans) {
    auto_free char *name = xstrndup(variable, strcspn(variable, "="));
    size_t length = strlen(variable), start = MIN(strlen(name) + 1, length);
    const char *value = variable + start;
    size_t user = strcspn(value, ":;|,");
    if (secret_may_hold_login(name) && value[user] && value[user] != ',' &&
        strspn(value, TEXT_DIGITS ":") < length - start)
        spans_add(spans, start + user + 1, length);
    if (secret_is(name, value) || is_recovery_phrase(value) || length - start > LONGEST_JUDGED) {
        spans_add(spans, start, length);
        return;
    }
    auto_spans marked = { 0 };
    spot_all(value, false, start, &marked);
    if (strpbrk(value, "\"'<"))
        spot_in_settings(value, start, &marked);
    spans_tidy(&marked);
    spans_each (span, &marked)
        spans_add(spans, span->start, span->end);
    if (!marked.count && setting_is_public(name, value))
        return;
    auto_spans odd = { 0 };
    hide_odd_fields(variable, start, &marked, is_structured(value, &marked) ? spans : &odd);
    if (odd.count)
        spans_add(spans, start, length);
}
