// Spots the secrets in running text, by the forms that URLs, tokens, flags and settings take. Pure.
#pragma once

#include "gateway/filter/spans.h"

// Adds them, `base` further on. In prose, "token: expired" is no secret.
void spot_all(const char *text, bool is_prose, size_t base, struct spans *spans);

// For each line in turn: the part of it that is within a private key. `lines_left` begins at 0.
struct span spot_key_body(int *lines_left, const char *line);
// Whether a line looks like one of such a key. A piece of text can begin within one.
bool spot_is_key_line(const char *line);

// How many letters, digits, dots, dashes and underscores begin the text.
size_t spot_name_length(const char *at);
