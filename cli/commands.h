// The subcommands. Each has a file of its own, and a row in commands.c.
#pragma once

#include "cli/run.h"

struct command {
    const char *name; // one word, or two
    const char *usage, *summary;
    uint64_t bit;
    size_t least_words, most_words;
    command_run *run;
};

extern const struct command commands_table[]; // ends with a row that has no name

// The second words of the commands that begin with this one, or NULL. The caller frees them.
char *commands_list_verbs(const char *noun, const char *separator);
