#include "gateway/store/migrations.h"

#include <stdlib.h>

#include "base/alloc.h"

// A step that has been released never changes. Add another.
static const char *const steps[] = {
    // A change's copies are cut into pieces, and equal pieces share one chunk.
    "CREATE TABLE changes ("
    "  number INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  lineage TEXT NOT NULL, id TEXT NOT NULL, app_id TEXT NOT NULL,"
    "  time INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  is_collected INTEGER NOT NULL DEFAULT 0, is_undone INTEGER NOT NULL DEFAULT 0,"
    "  why_not TEXT, label JSON, summary JSON, manifest BLOB,"
    "  UNIQUE (lineage, id));"
    "CREATE INDEX changes_by_time ON changes (time, size);"
    "CREATE INDEX changes_by_lineage ON changes (lineage, time);"
    "CREATE TABLE chunks (hash TEXT PRIMARY KEY, data BLOB NOT NULL);"
    "CREATE TABLE pieces ("
    "  change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,"
    "  position INTEGER NOT NULL, hash TEXT NOT NULL,"
    "  PRIMARY KEY (change, position)) WITHOUT ROWID;"
    "CREATE INDEX pieces_by_hash ON pieces (hash);"
    "CREATE VIEW copies AS SELECT change, position, hash, data FROM pieces JOIN chunks USING "
    "(hash);"
    "CREATE TRIGGER add_piece INSTEAD OF INSERT ON copies BEGIN"
    "  INSERT OR IGNORE INTO chunks VALUES (new.hash, new.data);"
    "  INSERT OR IGNORE INTO pieces VALUES (new.change, new.position, new.hash);"
    "END;"
    "CREATE TRIGGER drop_unused_chunk AFTER DELETE ON pieces BEGIN"
    "  DELETE FROM chunks WHERE hash = old.hash"
    "    AND NOT EXISTS (SELECT 1 FROM pieces WHERE hash = old.hash);"
    "END;",

    // A call's `number` is when it was first stored, and its `revision` when it last changed. Both
    // are microseconds since 1970, raised as needed so that they only grow.
    "CREATE TABLE activity ("
    "  number INTEGER PRIMARY KEY, revision INTEGER NOT NULL UNIQUE, id TEXT NOT NULL UNIQUE,"
    "  key_digest TEXT NOT NULL, key TEXT, app TEXT, outcome TEXT, is_poll INTEGER NOT NULL,"
    "  size INTEGER NOT NULL, item JSON NOT NULL);"
    "CREATE INDEX activity_by_key ON activity (key_digest, number, size);"
    "CREATE INDEX activity_under_way ON activity (number) WHERE outcome = 'started';"
    "CREATE TABLE casts ("
    "  call INTEGER NOT NULL REFERENCES activity ON DELETE CASCADE, lines TEXT NOT NULL);"
    "CREATE INDEX casts_by_call ON casts (call);"
    "CREATE TABLE approvals ("
    "  id TEXT PRIMARY KEY, state TEXT NOT NULL, time INTEGER NOT NULL, expires INTEGER NOT NULL,"
    "  key_digest TEXT NOT NULL, app TEXT NOT NULL, app_id TEXT NOT NULL,"
    "  is_stream INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  decided_by TEXT, message TEXT, grant_ends INTEGER NOT NULL DEFAULT 0,"
    "  summary JSON NOT NULL, outcome JSON, request JSON);"
    "CREATE INDEX approvals_by_state ON approvals (state, time);"
    "CREATE INDEX approvals_by_key ON approvals (key_digest, grant_ends);",

    // The one row of `state` has the database's ID, the key of the tags of secrets, and the total
    // size of the changes.
    "CREATE TABLE state (id TEXT NOT NULL, secret TEXT NOT NULL, changes_size INTEGER NOT NULL);"
    "INSERT INTO state SELECT lower(hex(randomblob(8))), lower(hex(randomblob(32))),"
    "  coalesce(sum(size), 0) FROM changes;"
    "CREATE TRIGGER count_added AFTER INSERT ON changes BEGIN"
    "  UPDATE state SET changes_size = changes_size + new.size; END;"
    "CREATE TRIGGER count_resized AFTER UPDATE OF size ON changes BEGIN"
    "  UPDATE state SET changes_size = changes_size + new.size - old.size; END;"
    "CREATE TRIGGER count_dropped AFTER DELETE ON changes BEGIN"
    "  UPDATE state SET changes_size = changes_size - old.size; END;"
    "ALTER TABLE changes ADD COLUMN is_interim INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE roster ("
    "  app_id TEXT NOT NULL, role INTEGER NOT NULL, key_digest TEXT NOT NULL,"
    "  key TEXT NOT NULL, app TEXT NOT NULL, PRIMARY KEY (app_id, role, key_digest));"
    "CREATE TABLE procedures ("
    "  id TEXT PRIMARY KEY, time INTEGER NOT NULL,"
    "  call JSON NOT NULL, memory JSON NOT NULL, result JSON NOT NULL, outcome JSON);"
    "CREATE INDEX procedures_under_way ON procedures (time) WHERE outcome IS NULL;",

    // History. An event's `previous` is the revision before its own. Until now a lineage was a
    // container's name, so the changes of one that was renamed are brought together, and each
    // lineage becomes an app for gateway/history/identity.c to recognise.
    "CREATE TABLE apps ("
    "  lineage TEXT PRIMARY KEY, name TEXT NOT NULL, removed INTEGER NOT NULL, app JSON NOT NULL);"
    "CREATE INDEX apps_by_name ON apps (name);"
    "CREATE TABLE containers ("
    "  id TEXT PRIMARY KEY, lineage TEXT NOT NULL, created INTEGER NOT NULL,"
    "  is_removed INTEGER NOT NULL DEFAULT 0, mark JSON NOT NULL, logs TEXT);"
    "CREATE INDEX containers_by_lineage ON containers (lineage, created);"
    "CREATE TABLE revisions ("
    "  lineage TEXT NOT NULL, number INTEGER NOT NULL, setup JSON NOT NULL,"
    "  PRIMARY KEY (lineage, number));"
    "CREATE TABLE events ("
    "  lineage TEXT NOT NULL, container TEXT NOT NULL, kind TEXT NOT NULL, began INTEGER NOT NULL,"
    "  time INTEGER NOT NULL, details JSON, revision INTEGER, previous INTEGER,"
    "  PRIMARY KEY (container, kind, began));"
    "CREATE INDEX events_by_lineage ON events (lineage, time);"
    "ALTER TABLE activity ADD COLUMN lineage TEXT;"
    "CREATE INDEX activity_unclaimed ON activity (app) WHERE lineage IS NULL;"
    "UPDATE OR IGNORE changes SET lineage = last.lineage FROM ("
    "  SELECT app_id, lineage, max(number) FROM changes GROUP BY app_id) AS last"
    "  WHERE last.app_id = changes.app_id AND last.lineage <> changes.lineage;"
    "INSERT INTO apps SELECT lineage, lineage, max(time), json_object("
    "  'removed', max(time), 'traits', json_object("
    "    'name', lineage, 'containers', json_group_array(DISTINCT app_id),"
    "    'mounts', json_group_array(DISTINCT json_extract(value, '$.source'))))"
    "  FROM changes LEFT JOIN json_each(summary, '$.mounts') GROUP BY lineage;",

    // A change of an app's setup has a `reversal` in place of a manifest. The table has snapshots
    // and clones.
    ("ALTER TABLE changes ADD COLUMN reversal JSON;"
     "ALTER TABLE revisions ADD COLUMN was_rolled_back INTEGER NOT NULL DEFAULT 0;"
     "CREATE TABLE kept_copies (id TEXT PRIMARY KEY, copy JSON NOT NULL);"),

    // Commands, as gateway/jobs/ keeps them. A call's `change` is the ID of its change without the
    // last digit, and a call gets a new revision when that is stored, undone or in force again.
    "CREATE TABLE jobs ("
    "  id TEXT PRIMARY KEY, lineage TEXT NOT NULL, key_digest TEXT NOT NULL, time INTEGER NOT NULL,"
    "  is_over INTEGER NOT NULL, was_left INTEGER NOT NULL, size INTEGER NOT NULL,"
    "  record JSON NOT NULL, state JSON, report BLOB);"
    "CREATE INDEX jobs_by_key ON jobs (key_digest, is_over, was_left, time, size);"
    "CREATE INDEX jobs_by_lineage ON jobs (lineage, is_over, time);"
    "ALTER TABLE activity ADD COLUMN change TEXT AS (substr(ifnull("
    "  json_extract(item, '$.change'), json_extract(item, '$.recorded_as')), 1, 15));"
    "CREATE INDEX activity_by_change ON activity (change) WHERE change NOT NULL;"
    "CREATE TRIGGER revise_call AFTER UPDATE OF is_collected, is_undone ON changes BEGIN"
    "  UPDATE activity SET revision = (SELECT max(revision) + 1 FROM activity) WHERE number ="
    "    (SELECT min(number) FROM activity WHERE change = substr(new.id, 1, 15)); END;",

    // The outbox, and the apps of whose trouble it has been told.
    ("CREATE TABLE notices (id TEXT PRIMARY KEY, share TEXT NOT NULL, expires INTEGER NOT NULL, "
     "notice JSON NOT NULL);"
     "CREATE TABLE troubles (lineage TEXT PRIMARY KEY, since INTEGER NOT NULL);"),
};

static int read_version(void *version, int count, char **values, char **names) {
    *(size_t *)version = strtoul(values[0], NULL, 10);
    return 0;
}

int migrations_run(sqlite3 *connection, struct error *err) {
    size_t version = 0;
    int result =
        sqlite3_exec(connection, "BEGIN; PRAGMA user_version", read_version, &version, NULL);
    if (version > COUNT(steps))
        return error_set(err, ERR_INVALID,
                         "a later sidebox wrote it, in version %zu, and this one knows %zu",
                         version, COUNT(steps));
    // Nothing is written if nothing is due, so a gateway still starts on a full disk.
    auto_free char *end = version == COUNT(steps)
                              ? xstrdup("COMMIT")
                              : xformat("PRAGMA user_version = %zu; COMMIT", COUNT(steps));
    while (result == SQLITE_OK && version < COUNT(steps))
        result = sqlite3_exec(connection, steps[version++], NULL, NULL, NULL);
    if (result != SQLITE_OK || sqlite3_exec(connection, end, NULL, NULL, NULL) != SQLITE_OK)
        return error_set(err, ERR_UNAVAILABLE, "%s", sqlite3_errmsg(connection));
    return 0;
}
