// SQL functions for the work on contents, which thus stays off the loop too.
//
//     sha256(bytes)      as hex
//     diff(old, new[, context])   the hunks of a unified diff; NULL if either is not text
//     matches(pattern, name)   as a key's patterns do
#pragma once

#include <sqlite3.h>

void functions_register(sqlite3 *connection);
