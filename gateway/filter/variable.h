// Finds what to hide in a variable. It fails closed: all is a secret that is not plainly a setting.
// Pure.
#pragma once

#include "gateway/filter/spans.h"

void variable_find_secrets(const char *name_and_value, struct spans *spans);
