// Extended regular expressions that are part of the program. Each is compiled at its first use, and
// is tried on at most the first 1000 bytes of a text.
#pragma once

#include <regex.h>
#include <stdbool.h>

struct pattern {
    const char *source;
    bool any_case;

    bool is_compiled;
    regex_t compiled;
};

bool pattern_is_in(struct pattern *pattern, const char *text);
// Gives what the group with this number matched, of at most 7; or NULL. The caller frees it.
char *pattern_part(struct pattern *pattern, const char *text, size_t group);
