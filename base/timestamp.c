#include "base/timestamp.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

int64_t timestamp_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

static const char *read_fraction(const char *at, int64_t *nanoseconds) {
    if (*at != '.')
        return at;
    at++;
    for (int64_t weight = NANOSECONDS / 10; isdigit((unsigned char)*at); at++, weight /= 10)
        *nanoseconds += (*at - '0') * weight;
    return at;
}

static const char *read_offset(const char *at, int64_t *seconds) {
    if (*at == 'Z' || *at == 'z')
        return at + 1;
    struct tm offset = { 0 };
    const char *end = *at == '+' || *at == '-' ? strptime(at + 1, "%H:%M", &offset) : NULL;
    *seconds =
        (*at == '-' ? -1 : 1) * (offset.tm_hour * INT64_C(3600) + offset.tm_min * INT64_C(60));
    return end;
}

bool timestamp_parse(const char *text, int64_t *time) {
    struct tm fields = { 0 };
    int64_t fraction = 0, offset = 0;
    const char *at = text ? strptime(text, "%Y-%m-%d", &fields) : NULL;
    if (at && (*at == 'T' || *at == 't' || *at == ' ')) {
        at = strptime(at + 1, "%H:%M:%S", &fields);
        at = at ? read_offset(read_fraction(at, &fraction), &offset) : NULL;
    }
    if (!at || *at)
        return false;
    int month = fields.tm_mon;
    int64_t seconds = timegm(&fields) - offset;
    if (fields.tm_mon != month) // such as 30 February
        return false;
    if (seconds >= INT64_MAX / NANOSECONDS)
        *time = INT64_MAX;
    else
        *time = seconds < 0 ? 0 : seconds * NANOSECONDS + fraction;
    return true;
}

struct timestamp_text timestamp_format(int64_t time, bool with_milliseconds) {
    struct timestamp_text out;
    struct tm fields;
    time_t seconds = (time_t)(time / NANOSECONDS);
    size_t used = strftime(out.text, sizeof out.text, "%FT%T", gmtime_r(&seconds, &fields));
    if (with_milliseconds)
        snprintf(out.text + used, sizeof out.text - used, ".%03dZ", (int)(time / 1000000 % 1000));
    else
        snprintf(out.text + used, sizeof out.text - used, "Z");
    return out;
}
