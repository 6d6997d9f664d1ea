#include "gateway/store/backup.h"

#include <sqlite3.h>

enum { BUSY_MS = 10000 };

// A gateway would take these up, on apps that have long since moved on.
static const char drop_unfinished[] = "DELETE FROM procedures WHERE outcome IS NULL";

static int copy_pages(sqlite3 *from, sqlite3 *to) {
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    if (!backup)
        return sqlite3_errcode(to);
    // In one step, so that it is of one moment, and the gateway's writes never make it begin again.
    int result = sqlite3_backup_step(backup, -1), end = sqlite3_backup_finish(backup);
    return result == SQLITE_DONE ? end : result;
}

int backup_database(const char *path, const char *copy, struct error *err) {
    sqlite3 *from = NULL, *to = NULL;
    int result = sqlite3_open_v2(path, &from, SQLITE_OPEN_READWRITE, NULL);
    if (result == SQLITE_OK)
        result = sqlite3_open(copy, &to);
    if (result == SQLITE_OK && sqlite3_busy_timeout(from, BUSY_MS) == SQLITE_OK)
        result = copy_pages(from, to);
    if (result == SQLITE_OK && sqlite3_table_column_metadata(to, NULL, "procedures", NULL, NULL,
                                                             NULL, NULL, NULL, NULL) == SQLITE_OK)
        result = sqlite3_exec(to, drop_unfinished, NULL, NULL, NULL);
    sqlite3_close(from);
    if (sqlite3_close(to) != SQLITE_OK || result != SQLITE_OK)
        return error_set(err, ERR_UNAVAILABLE, "cannot copy %s: %s", path, sqlite3_errstr(result));
    return 0;
}
