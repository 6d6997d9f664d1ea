// The state database. SQLite runs on a thread of its own, one transaction after another.
#pragma once

#include "base/json.h"
#include "base/op.h"
#include "gateway/store/transaction.h"

struct store;

// Locks the folder's database, and brings an older schema up to date.
struct store *store_open(const char *folder, struct error *err);
void store_close(struct store *store); // finishes what has to be written

// Lend what was made at random with the database: its ID, and a key that never leaves the gateway.
const char *store_id(const struct store *store);
const char *store_secret(const struct store *store);

// `rows` are those of all the statements, as objects. A column whose type is JSON comes parsed, and
// a BLOB as a string of any bytes.
typedef void store_done(void *owner, json_object *rows, const struct error *err);

// Takes the transaction. If it is cancelled before its turn it does not run; with no slot it always
// does.
void store_run(struct store *store, struct op **slot, struct transaction *transaction,
               store_done *done, void *owner);
// Blocks instead, and gives the rows or NULL. Only for a gateway's start, before the first
// store_run.
json_object *store_read_first(struct store *store, struct transaction *transaction,
                              struct error *err);
// As store_run, for one statement.
void store_ask(struct store *store, struct op **slot, const char *sql, const struct value *values,
               store_done *done, void *owner);

// A condition: the column `app` matches a parameter, which is key_patterns() as a line of JSON.
#define STORE_REACHES(patterns) \
    "EXISTS (SELECT 1 FROM json_each(" patterns ") WHERE matches(value, app))"

// The lineage of the app that has a name, or had it last; or NULL.
#define STORE_LINEAGE_OF(name) \
    "(SELECT lineage FROM apps WHERE name = " name " ORDER BY removed > 0, removed DESC LIMIT 1)"

// Lends a BLOB of a row.
struct wire_view store_bytes(json_object *row, const char *column);
