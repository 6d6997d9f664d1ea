#include "base/pattern.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum { LONGEST_TEXT = 1000, MAX_GROUPS = 8 };

static bool search(struct pattern *pattern, const char *text, size_t count, regmatch_t *groups) {
    if (!pattern->is_compiled && regcomp(&pattern->compiled, pattern->source,
                                         REG_EXTENDED | (pattern->any_case ? REG_ICASE : 0)) != 0)
        abort();
    pattern->is_compiled = true;
    auto_free char *start = xstrndup(text, strnlen(text, LONGEST_TEXT));
    return regexec(&pattern->compiled, start, count, groups, 0) == 0;
}

bool pattern_is_in(struct pattern *pattern, const char *text) {
    return search(pattern, text, 0, NULL);
}

char *pattern_part(struct pattern *pattern, const char *text, size_t group) {
    regmatch_t groups[MAX_GROUPS];
    if (!search(pattern, text, MAX_GROUPS, groups) || groups[group].rm_so < 0)
        return NULL;
    return xstrndup(text + groups[group].rm_so,
                    (size_t)(groups[group].rm_eo - groups[group].rm_so));
}
