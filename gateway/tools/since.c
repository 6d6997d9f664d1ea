#include "gateway/tools/since.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"

static int parse(json_object *arguments, int64_t now, int64_t *since, struct error *err) {
    auto_free char *text = text_tidy(json_get_text_or(arguments, "since", ""));
    double seconds;
    if (!json_get(arguments, "since") || timestamp_parse(text, since))
        return 0;
    if (text_is_made_of(text, TEXT_DIGITS) && strlen(text) == 10)
        *since = MIN(strtoll(text, NULL, 10), INT64_MAX / NANOSECONDS) * NANOSECONDS;
    else if (units_parse_duration(text, &seconds, err) == 0)
        *since = MAX(now - (int64_t)(seconds * (double)NANOSECONDS), 0);
    else
        return error_set(err, ERR_INVALID,
                         "since must be a duration such as 10m, or a time with its zone such as "
                         "2026-01-31T12:00:00Z");
    return 0;
}

int since_check(json_object *arguments, struct error *err) {
    int64_t since;
    return parse(arguments, 0, &since, err);
}

int64_t since_read(json_object *arguments, int64_t now) {
    int64_t since = 0;
    parse(arguments, now, &since, &(struct error){ 0 });
    return since;
}
