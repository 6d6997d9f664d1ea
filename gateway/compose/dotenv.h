// Changes one assignment in a `.env` or an env_file, and no other byte. Pure.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

bool dotenv_assigns(const char *text, const char *name);

// Changes the assignment that counts, which is the last. It returns false if there is none, and if
// the name or the value could steer a shell that sources the file, or compose itself.
bool dotenv_set(struct buf *text, const char *name, const char *value);
bool dotenv_remove(struct buf *text, const char *name); // false for such a name too
