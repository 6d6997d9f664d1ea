#include "gateway/tools/since.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"

static int parse(json_object *arguments, const char *name, int64_t now, int64_t *time,
                 struct error *err) {
    auto_free char *text = text_tidy(json_get_text_or(arguments, name, ""));
    double seconds;
    *time = 0;
    if (!json_get(arguments, name) || timestamp_parse(text, time))
        return 0;
    if (text_is_made_of(text, TEXT_DIGITS) && strlen(text) == 10)
        *time = MIN(strtoll(text, NULL, 10), INT64_MAX / NANOSECONDS) * NANOSECONDS;
    else if (units_parse_duration(text, &seconds, err) == 0)
        *time = MAX(now - (int64_t)(seconds * (double)NANOSECONDS), 0);
    else
        return error_set(err, ERR_INVALID,
                         "%s must be a duration such as 10m, or a time with its zone such as "
                         "2026-01-31T12:00:00Z",
                         name);
    return 0;
}

int since_check(json_object *arguments, struct error *err) {
    int64_t since, until, now = timestamp_now();
    if (parse(arguments, "since", now, &since, err) < 0 ||
        parse(arguments, "until", now, &until, err) < 0)
        return -1;
    if (json_get(arguments, "until") && until < since)
        return error_set(err, ERR_INVALID,
                         "until is earlier than since: they were read as %s and %s",
                         timestamp_format(until, false).text, timestamp_format(since, false).text);
    return 0;
}

int64_t since_read(json_object *arguments, int64_t now) {
    int64_t since;
    parse(arguments, "since", now, &since, &(struct error){ 0 });
    return since;
}

int64_t since_read_until(json_object *arguments, int64_t now) {
    int64_t until;
    parse(arguments, "until", now, &until, &(struct error){ 0 });
    return json_get(arguments, "until") ? MAX(until, 1) : 0;
}
