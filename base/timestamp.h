// Wall-clock times, as nanoseconds since 1970 and as RFC 3339 text.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NANOSECONDS INT64_C(1000000000)

struct timestamp_text {
    char text[40];
};

int64_t timestamp_now(void);

// Reads any precision and offset, or a bare date as midnight UTC. Times before 1970, which the
// Engine uses for "never", read as 0.
bool timestamp_parse(const char *text, int64_t *time);

struct timestamp_text timestamp_format(int64_t time, bool with_milliseconds);
