// The database's schema, as the steps that lead to it. Its version is the count of steps taken.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

// Takes the steps that are left, all or none. Fails for a database of a later release.
int migrations_run(sqlite3 *connection, struct error *err);
