// Flags and environment variables, read from a table. Defaults go through the same parsers.
#pragma once

#include "base/error.h"
#include "base/text.h"

// Stores tidied `text` in the field. A later value replaces an earlier one.
typedef int setting_parser(const char *text, void *field, struct error *err);

struct setting {
    const char *flag;     // "log-level" gives --log-level and SIDEBOX_LOG_LEVEL
    const char *value;    // its name in the help; NULL for a switch
    const char *fallback; // may be NULL
    const char *help;
    setting_parser *parse;
    size_t offset;     // of the field in the caller's struct
    uint64_t commands; // the bits of the commands that take it
    char letter;       // a short form, or 0
    bool verbatim;     // the text is passed on as typed
    bool is_flag_only; // its variable means something else, as SIDEBOX_IMAGE does, and is not read
};

struct settings_input {
    const struct setting *table; // ends with a row that has no flag
    uint64_t command;
    char *const *arguments;  // ends with NULL
    size_t flags_until_word; // if not 0, all from this plain word on is plain, as after "--"
};

// Applies defaults, then the environment, then flags. What is not a flag is added to `words`.
int settings_read(const struct settings_input *input, void *config, struct strings *words,
                  struct error *err);

// Frees the fields that settings_text and settings_list filled.
void settings_free(const struct setting *table, void *config);

// The caller frees the name.
char *settings_variable(const struct setting *setting);

// Reads a secret from the variable `name`, or from the file that `name`_FILE names.
// *secret is owned, and stays NULL when neither is set.
int settings_read_secret(const char *name, char **secret, struct error *err);

// Parsers, by the type of their field.
setting_parser settings_text;     // char *, NULL when empty
setting_parser settings_list;     // struct strings, from items between commas
setting_parser settings_repeated; // struct strings, one item for each use of the flag
setting_parser settings_switch;   // bool
setting_parser settings_duration; // double
