// What --help prints, from the tables of commands and settings.
#pragma once

#include <stdio.h>

#include "cli/commands.h"

// A variable that has no flag: a key must not show in a list of processes,
// and the rest are Docker's.
struct variable {
    const char *name, *help;
    uint64_t commands;
};

extern const struct variable help_variables[]; // ends with a row that has no name

void help_print_overview(FILE *out);
void help_print_command(const struct command *command);

// Such as "-u, --user USER". The caller frees it.
char *help_spell_flag(const struct setting *setting);
