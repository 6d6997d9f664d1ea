// Spots the secrets that only a line of a file of settings shows as such. Pure.
#pragma once

#include "gateway/filter/spans.h"

// Adds them, `base` further on.
void spot_in_settings(const char *line, size_t base, struct spans *spans);
