// A machine's options, as common/wire/vm.h names them, and the container's variables, which are the
// guest's.
#pragma once

#include <stdint.h>

// `words` ends with NULL, and lasts as long as the process.
void options_open(char **words);
char **options_variables(void);
// Lends the value of the option that is given for the `index`th time, or NULL.
const char *options_text(const char *name, int index);
// 0 for an option that is not given.
int64_t options_number(const char *name);
