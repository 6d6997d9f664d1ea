// The connection to SQLite. Every call blocks, and one thread at a time may use it.
#pragma once

#include "base/json.h"
#include "gateway/store/transaction.h"

struct database;

struct database *database_open(const char *folder, struct error *err);
void database_close(struct database *database);

// Gives the rows, as store.h describes them; or NULL and an error.
json_object *database_run(struct database *database, const struct transaction *transaction,
                          struct error *err);
