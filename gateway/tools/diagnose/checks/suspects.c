#include "gateway/tools/diagnose/checks/suspects.h"

#include <inttypes.h>

// How long before the trouble a suspect can be, in the app itself and in another of its project.
static const int64_t OWN_REACH = 3600 * NANOSECONDS, OTHERS_REACH = 600 * NANOSECONDS;
enum { DIFFERENCES_SHOWN = 4 };

static int64_t start_of_trouble(const struct observations *seen) {
    json_object *last = observations_last(seen, WORDS("exited", "health", "stopped", "created"));
    int64_t start = seen->now;
    if (text_is(json_get_text(last, "health"), "unhealthy") ||
        text_is(json_get_text(last, "kind"), "exited"))
        timestamp_parse(json_get_text_or(last, "first_time", json_get_text(last, "time")), &start);
    json_each (group, seen->errors)
        start = MIN(start, json_get_int(group, "first_time"));
    return start;
}

// A change is dated by its end, and the app may have noticed it before that.
static json_object *last_before(const struct observations *seen, int64_t start, int64_t reach) {
    json_each (event, seen->events)
        if (event_is_suspect(event) && event_time(event) <= start + NANOSECONDS)
            return event_time(event) >= start - reach ? event : NULL;
    return NULL;
}

static void tell_differences(struct buf *evidence, json_object *differences) {
    size_t shown = 0;
    bool has_image = false;
    json_each (difference, differences) {
        const char *field = json_get_text_or(difference, "field", "");
        if (has_image && text_starts(field, "image"))
            continue;
        has_image |= text_starts(field, "image");
        if (shown++ < DIFFERENCES_SHOWN)
            buf_format(evidence, "%s%.80s from %.100s to %.100s", shown > 1 ? "; " : "", field,
                       json_get_text_or(difference, "from", "none"),
                       json_get_text_or(difference, "to", "none"));
    }
    buf_add_text(evidence, shown > DIFFERENCES_SHOWN ? "; and more." : ".");
}

static void tell(struct finding *finding, json_object *event) {
    struct buf *evidence = &finding->evidence;
    struct units_text ago = observations_age(finding->of, event_time(event));
    if (json_get(event, "change_id")) {
        buf_format(evidence, "\nThis follows change %s to %.200s of %s, by %.80s, %s ago.",
                   json_get_text(event, "change_id"),
json_get(event, "of_setup") ? "the setup" : json_as_text(json_at(json_get(event, "paths"), 0)) ?: "files",
                   json_get_text(event, "app"), json_get_text_or(event, "key", "a key"), ago.text);
        return;
    }
    buf_format(evidence, "\nThis follows revision %" PRId64 " of %s, %s ago, which changed ",
               json_get_int(event, "revision"), json_get_text(event, "app"), ago.text);
    tell_differences(evidence, json_get(event, "differences"));
}

void suspects_add(struct finding *finding) {
    const struct observations *seen = finding->of;
    if (finding->kind == FINDING_MISSING || finding->kind == FINDING_PAUSED ||
        text_is(json_get_text(json_at(seen->events, 0), "kind"), "stopped"))
        return;
    int64_t start = start_of_trouble(seen);
    json_object *own = last_before(seen, start, OWN_REACH), *others = NULL;
    each_of_project (other, seen) {
        json_object *event = own ? NULL : last_before(other, start, OTHERS_REACH);
        others = event_time(event) > event_time(others) ? event : others;
    }
    finding->follows = own ? own : others;
    if (finding->follows)
        tell(finding, finding->follows);
}
