// The secrets that an app is known to have, so that they are hidden where nothing marks them. Pure.
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "gateway/filter/spans.h"

// Finds what to hide in a variable. It fails closed: all is a secret that is not plainly a setting.
// Pure.

void variable_find_secrets(const char *name_and_value, struct spans *spans);

// Adds those of an inspected app's variables and arguments.
void known_learn(struct strings *secrets, json_object *app);
void known_find(const struct strings *secrets, const char *text, size_t length,
                struct spans *spans);

// An array of arguments as one line, for reading and not for running. The caller frees it.
char *known_join_arguments(json_object *arguments);
