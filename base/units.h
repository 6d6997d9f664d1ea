// Values as people write them in labels and settings. Each parser takes tidied text in any case,
// writes its output only on success, and otherwise says what it expected.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

int units_parse_switch(const char *text, bool *on, struct error *err);
int units_parse_count(const char *text, int64_t least, int64_t most, int64_t *count,
                      struct error *err);
int units_parse_decimal(const char *text, double least, double most, double *value,
                        struct error *err);

// "512m", "1.5GB", "2 GiB" or bytes; units are powers of 1024, as in compose.
int units_parse_size(const char *text, int64_t *bytes, struct error *err);

// "90s", "1h30m", "30d" or seconds; more than zero.
int units_parse_duration(const char *text, double *seconds, struct error *err);

// Gives the position of `text` in the NULL-terminated `choices`.
int units_parse_choice(const char *text, const char *const *choices, int *chosen,
                       struct error *err);

struct units_text {
    char text[32];
};

struct units_text units_format_duration(double seconds);
struct units_text units_format_size(int64_t bytes);
struct units_text units_format_count(int64_t count);
