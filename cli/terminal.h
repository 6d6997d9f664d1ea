// The user's terminal, while a command in a sandbox has the use of it.
#pragma once

#include "base/json.h"

// Passes every key through, Ctrl-C included. Both do nothing if stdin is not a terminal.
void terminal_make_raw(void);
void terminal_restore(void);

// Sets `rows` and `columns`, to 24 and 80 if they are not known.
void terminal_describe(json_object *size);
