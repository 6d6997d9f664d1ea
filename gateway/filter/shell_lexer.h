// Splits a shell script into its simple commands, without expanding anything. Pure.
// Comments, here-documents, redirections and case patterns are dropped, and quotes are removed.
#pragma once

#include "base/text.h"

struct shell_command {
    const struct strings *words;
    char ended_by;      // ';', '|', '&', or 0; "&&", "||" and a new line count as ';'
    bool is_definition; // its last word names a function that is being defined
};

// Commands in substitutions are visited too. Stops at the first visit that returns non-zero, and
// returns that.
int shell_each_command(const char *script,
                       int (*visit)(void *owner, const struct shell_command *command), void *owner);
