// What a job's shell is started with: its program, arguments and variables.
#pragma once

#include "common/wire/frame.h"

// Owned strings, in the form that execve takes.
struct words {
    char **items;
    size_t count;
};

struct launch {
    const char *program; // NULL if there is no shell
    char *directory;
    struct words arguments, variables;
};

// `home` is HOME unless the request sets that, and may be NULL. A command in the app gets none of
// the runner's own variables.
void launch_prepare(struct launch *launch, struct wire_view request, const char *home);
void launch_free(struct launch *launch);
