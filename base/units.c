#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct unit {
    const char *names; // each between spaces
    double factor;
};

static const struct unit sizes[] = {
    { "  b ", 1 },
    { " k kb ki kib ", 0x1p10 },
    { " m mb mi mib ", 0x1p20 },
    { " g gb gi gib ", 0x1p30 },
    { " t tb ti tib ", 0x1p40 },
    { 0 },
};

static const struct unit durations[] = {
    { " ms ", 0.001 },
    { "  s sec secs second seconds ", 1 },
    { " m min mins minute minutes ", 60 },
    { " h hr hrs hour hours ", 3600 },
    { " d day days ", 86400 },
    { " w week weeks ", 7 * 86400 },
    { " y year years ", 365 * 86400 },
    { 0 },
};

// Digits with at most one point. strtod alone would also take "nan", "1e9" and "0x10".
static bool read_number(const char **at, double *number) {
    size_t length = strspn(*at, TEXT_DIGITS ".");
    auto_free char *digits = xstrndup(*at, length);
    char *end;
    *number = strtod(digits, &end);
    *at += length;
    return length > 0 && !*end;
}

static bool read_quantity(const char **at, const struct unit *units, double *quantity) {
    if (!read_number(at, quantity))
        return false;
    *at += strspn(*at, " ");
    size_t length = strcspn(*at, TEXT_DIGITS ". ");
    auto_free char *name = text_lower(xformat(" %.*s ", (int)length, *at));
    *at += length + strspn(*at + length, " ");
    while (units->names && !strstr(units->names, name))
        units++;
    *quantity *= units->factor;
    return units->names && (length > 0 || !**at);
}

int units_parse_switch(const char *text, bool *on, struct error *err) {
    auto_free char *word = text_lower(xstrdup(text));
    bool yes = text_is_one_of(word, WORDS("true", "1", "yes", "on"));
    if (!yes && !text_is_one_of(word, WORDS("false", "0", "no", "off", "")))
        return error_set(err, ERR_INVALID, "'%.80s' is not a switch; write true or false", text);
    *on = yes;
    return 0;
}

int units_parse_count(const char *text, int64_t least, int64_t most, int64_t *count,
                      struct error *err) {
    int64_t number = text_is_made_of(text, TEXT_DIGITS) ? strtoll(text, NULL, 10) : -1;
    if (number < least || number > most)
        return error_set(err, ERR_INVALID,
                         "'%.80s' is not a whole number from %" PRId64 " to %" PRId64, text, least,
                         most);
    *count = number;
    return 0;
}

int units_parse_decimal(const char *text, double least, double most, double *value,
                        struct error *err) {
    const char *at = text;
    double number;
    if (!read_number(&at, &number) || *at || number < least || number > most)
        return error_set(err, ERR_INVALID, "'%.80s' is not a number from %g to %g, such as 0.5",
                         text, least, most);
    *value = number;
    return 0;
}

int units_parse_size(const char *text, int64_t *bytes, struct error *err) {
    const char *at = text;
    double size;
    if (!read_quantity(&at, sizes, &size) || *at || size > 0x1p50)
        return error_set(err, ERR_INVALID, "'%.80s' is not a size; write it like 512m or 2g", text);
    *bytes = (int64_t)size;
    return 0;
}

int units_parse_duration(const char *text, double *seconds, struct error *err) {
    const char *at = text;
    double total = 0, part;
    bool good = true;
    while (good && *at) {
        good = read_quantity(&at, durations, &part);
        total += part;
    }
    if (!good || total < 0.001 || total > 100 * 365 * 86400.0)
        return error_set(err, ERR_INVALID,
                         "'%.80s' is not a duration above zero; write it like 90s, 5m or 30d",
                         text);
    *seconds = total;
    return 0;
}

int units_parse_choice(const char *text, const char *const *choices, int *chosen,
                       struct error *err) {
    auto_buf listed = { 0 };
    for (int i = 0; choices[i]; i++) {
        if (text_is_any_case(text, choices[i])) {
            *chosen = i;
            return 0;
        }
        buf_join(&listed, choices[i + 1] ? ", " : " or ", choices[i]);
    }
    return error_set(err, ERR_INVALID, "'%.80s' is not known; write %s", text, buf_text(&listed));
}

struct units_text units_format_duration(double seconds) {
    struct units_text out;
    int whole = seconds < INT32_MAX ? (int)seconds : INT32_MAX;
    if (seconds < 1)
        snprintf(out.text, sizeof out.text, "%.0fms", seconds * 1000);
    else if (seconds < 120)
        snprintf(out.text, sizeof out.text, "%.3gs", seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, whole % 60 ? "%dm%ds" : "%dm", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, whole / 60 % 60 ? "%dh%dm" : "%dh", whole / 3600,
                 whole / 60 % 60);
    return out;
}

struct units_text units_format_size(int64_t bytes) {
    static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
    struct units_text out;
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT(names); unit++)
        size /= 1024;
    snprintf(out.text, sizeof out.text, size < 1000 ? "%.3g %s" : "%.0f %s", size, names[unit]);
    return out;
}

struct units_text units_format_count(int64_t count) {
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64, count);
    return out;
}
