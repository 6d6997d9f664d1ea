// A regular expression that a caller gave, in PCRE's syntax and in any case. Some take for ever on
// a short line, so each has an allowance of CPU time, which grows with the text that it is given.
#pragma once

#include "base/error.h"
#include <stdbool.h>

struct regex;

struct regex *regex_new(const char *source, struct error *err); // NULL after an error
void regex_free(struct regex *regex);                           // accepts NULL

// ^ and $ match at each line. Once the allowance is used up, nothing matches any more.
bool regex_is_in(struct regex *regex, const char *text);
bool regex_has_given_up(const struct regex *regex);
