// The secrets that an app is known to have, so that they are hidden where nothing marks them. Pure.
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "gateway/filter/spans.h"

// Adds those of an inspected app's variables and arguments.
void known_learn(struct strings *secrets, json_object *app);
void known_find(const struct strings *secrets, const char *text, size_t length,
                struct spans *spans);

// An array of arguments as one line, for reading and not for running. The caller frees it.
char *known_join_arguments(json_object *arguments);
