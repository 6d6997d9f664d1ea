// The words for each `enum advice`, and the ID by which it crosses the API.
#pragma once

#include "base/error.h"

enum audience { AUDIENCE_MODEL, AUDIENCE_PERSON };

const char *advice_id(enum advice advice);  // NULL for ADVICE_NONE
enum advice advice_from_id(const char *id); // ADVICE_NONE if it is not known

// The error's text, followed by its advice for this audience. The caller frees it.
char *advice_message(const struct error *err, enum audience audience);
