// The start and the end of a call's output or input, as the activity keeps them. Pure.
#pragma once

#include "gateway/filter/mask.h"

// All zeroes is an empty one.
struct excerpt {
    struct buf head, tail;
    size_t total;
};

void excerpt_add(struct excerpt *excerpt, const char *data, size_t length);
// Gives at most 2 KiB of each end, masked. The caller frees it.
char *excerpt_text(const struct excerpt *excerpt, const struct masker *masker);
// Gives the start of a command's input, masked; or none of it, if it is no text or may be nothing
// but a password. The caller frees it.
char *excerpt_input(const struct excerpt *excerpt, const char *command,
                    const struct masker *masker);
void excerpt_free(struct excerpt *excerpt);
