// Copies a state database that a gateway may be using. It blocks.
#pragma once

#include "base/error.h"

// `copy` is an empty file.
int backup_database(const char *path, const char *copy, struct error *err);
