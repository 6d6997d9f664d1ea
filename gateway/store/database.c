#include "gateway/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "common/files/descriptor.h"
#include "gateway/store/functions.h"
#include "gateway/store/migrations.h"

enum { BUSY_MS = 5000, MAX_PREPARED = 96 };

struct database {
    sqlite3 *connection;
    int lock;
    struct prepared {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[MAX_PREPARED];
};

// With `synchronous`, what was committed is on the disk, and so may be dropped from a sandbox.
static const char settings[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
    "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608";

static int explain(sqlite3 *connection, struct error *err) {
    return error_set(err, ERR_UNAVAILABLE, "%s", sqlite3_errmsg(connection));
}

// It holds copies of the apps' files, so nobody else may read it.
static int lock_file(struct database *database, const char *path, struct error *err) {
    database->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (database->lock < 0)
        return error_set(err, ERR_INVALID,
                         "%s. Name a folder that can be written and that lasts with --state-dir",
                         strerror(errno));
    if (flock(database->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, ERR_INVALID,
                         "another gateway is using it. Stop that one, or give this one a "
                         "--state-dir of its own");
    return 0;
}

// Even a setting that stays the same is a write, so auto_vacuum is set only in an empty file.
static int connect_to(struct database *database, const char *path, const char *first,
                      struct error *err) {
    bool is_empty = lseek(database->lock, 0, SEEK_END) == 0;
    auto_free char *all =
        xformat("%s%s%s", first, is_empty ? "PRAGMA auto_vacuum = FULL;" : "", settings);
    sqlite3_close(database->connection);
    if (sqlite3_open(path, &database->connection) != SQLITE_OK ||
        sqlite3_busy_timeout(database->connection, BUSY_MS) != SQLITE_OK ||
        sqlite3_exec(database->connection, all, NULL, NULL, NULL) != SQLITE_OK)
        return explain(database->connection, err);
    functions_register(database->connection);
    return migrations_run(database->connection, err);
}

// On a full disk there is no room for the index that other readers would share.
static int connect_anyhow(struct database *database, const char *path, struct error *err) {
    if (connect_to(database, path, "", err) == 0 ||
        connect_to(database, path, "PRAGMA locking_mode = EXCLUSIVE;", err) == 0)
        return 0;
    int code = sqlite3_errcode(database->connection);
    return error_set(err, ERR_INVALID, "%s. %s", err->text,
                     code == SQLITE_FULL || code == SQLITE_IOERR
                         ? "Its disk may be full: make room there, and keep the file"
                         : "Correct --state-dir, or move the file away");
}

struct database *database_open(const char *folder, struct error *err) {
    struct database *database = xalloc(sizeof *database);
    auto_free char *path = xformat("%s/state.db", folder);
    if (lock_file(database, path, err) == 0 && connect_anyhow(database, path, err) == 0)
        return database;
    error_prefix(err, "the state database %s cannot be used", path);
    database_close(database);
    return NULL;
}

void database_close(struct database *database) {
    for (size_t i = 0; i < MAX_PREPARED; i++)
        sqlite3_finalize(database->prepared[i].statement);
    sqlite3_close(database->connection);
    descriptor_close(&database->lock); // only now, since that would release SQLite's own locks
    free(database);
}

static sqlite3_stmt *prepare(struct database *database, const char *sql) {
    struct prepared *place = database->prepared;
    while (place->sql && place->sql != sql && place < database->prepared + MAX_PREPARED - 1)
        place++;
    if (place->sql != sql) {
        sqlite3_finalize(place->statement);
        place->sql =
            sqlite3_prepare_v2(database->connection, sql, -1, &place->statement, NULL) == SQLITE_OK
                ? sql
                : NULL;
    }
    return place->statement;
}

static void bind_values(sqlite3_stmt *statement, const struct value *values) {
    for (int i = 0; values && values[i].type; i++) {
        struct wire_view bytes = values[i].bytes;
        if (values[i].type == VALUE_NUMBER)
            sqlite3_bind_int64(statement, i + 1, values[i].number);
        else if (values[i].type == VALUE_TEXT)
            sqlite3_bind_text(statement, i + 1, bytes.data, (int)bytes.length, SQLITE_STATIC);
        else
            sqlite3_bind_blob(statement, i + 1, bytes.data, (int)bytes.length, SQLITE_STATIC);
    }
}

static json_object *read_column(sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL || type == SQLITE_INTEGER)
        return type == SQLITE_NULL
                   ? NULL
                   : must(json_object_new_int64(sqlite3_column_int64(statement, column)));
    const char *bytes = sqlite3_column_blob(statement, column);
    int length = sqlite3_column_bytes(statement, column);
    if (!text_is(sqlite3_column_decltype(statement, column), "JSON"))
        return must(json_object_new_string_len(bytes ? bytes : "", length));
    json_object *parsed = NULL;
    struct error ignored;
    json_parse(bytes, (size_t)length, (size_t)length, &parsed, &ignored);
    return parsed;
}

static int run_statement(struct database *database, const struct statement *given,
                         json_object *rows, struct error *err) {
    sqlite3_stmt *statement = prepare(database, given->sql);
    if (!statement)
        return explain(database->connection, err);
    bind_values(statement, given->values);
    int step;
    while ((step = sqlite3_step(statement)) == SQLITE_ROW) {
        json_object *row = json_push_object(rows);
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            json_set(row, sqlite3_column_name(statement, i), read_column(statement, i));
    }
    int result = step == SQLITE_DONE ? 0 : explain(database->connection, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

json_object *database_run(struct database *database, const struct transaction *transaction,
                          struct error *err) {
    auto_json *rows = json_new_array();
    int result = run_statement(database, &(struct statement){ "BEGIN" }, rows, err);
    for (size_t i = 0; result == 0 && transaction && i < transaction->count; i++)
        result = run_statement(database, &transaction->statements[i], rows, err);
    if (result == 0 && run_statement(database, &(struct statement){ "COMMIT" }, rows, err) == 0)
        return TAKE(rows);
    sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    return NULL;
}
