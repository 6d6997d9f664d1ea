#include "gateway/history/rows.h"

#define WHOSE(rows) value_text((rows)->lineage), value_text((rows)->container)
#define LAST_REVISION "(SELECT max(number) FROM revisions WHERE lineage = ?1)"

// The two kinds of event have a share each, so that a crash loop pushes no revision out. Nor does
// an app that is recreated every night, as it was.
static const char *const trims[] = {
    "DELETE FROM events WHERE rowid IN (SELECT rowid FROM events WHERE lineage = ?1 AND"
    " revision IS previous ORDER BY time DESC LIMIT -1 OFFSET 200)",
    "DELETE FROM events WHERE lineage = ?1 AND revision <= " LAST_REVISION " - 20",
    "DELETE FROM revisions WHERE lineage = ?1 AND number < " LAST_REVISION " - 20",
    "DELETE FROM containers WHERE id IN (SELECT id FROM containers WHERE lineage = ?1 AND"
    " is_removed ORDER BY created DESC LIMIT -1 OFFSET 3)",
};

void rows_put_app(struct rows *rows, json_object *app) {
    transaction_add(&rows->transaction, "INSERT OR REPLACE INTO apps VALUES (?, ?, ?, ?)",
                    VALUES(value_text(rows->lineage),
                           value_text(json_get_text(json_get(app, "traits"), "name")),
                           value_number(json_get_int(app, "removed")), value_text(json_line(app))));
}

void rows_claim_activity(struct rows *rows, const char *name, int64_t since) {
    transaction_add(
        &rows->transaction,
        "UPDATE activity SET lineage = ? WHERE lineage IS NULL AND app = ? AND number >= ?",
        VALUES(value_text(rows->lineage), value_text(name), value_number(since / 1000)));
}

void rows_put_container(struct rows *rows, int64_t created, json_object *mark) {
    transaction_add(&rows->transaction,
                    "INSERT INTO containers (lineage, id, created, mark) VALUES (?1, ?2, ?3, ?4)"
                    " ON CONFLICT (id) DO UPDATE SET lineage = ?1, mark = ?4, is_removed = 0",
                    VALUES(WHOSE(rows), value_number(created), value_text(json_line(mark))));
}

void rows_put_logs(struct rows *rows, const char *logs) {
    transaction_add(&rows->transaction, "UPDATE containers SET logs = ?3 WHERE id = ?2",
                    VALUES(WHOSE(rows), value_text(logs)));
}

void rows_put_event(struct rows *rows, const struct event *event) {
    transaction_add(&rows->transaction,
                    "INSERT OR REPLACE INTO events (lineage, container, kind, began, time, details)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    VALUES(WHOSE(rows), value_text(event->kind), value_number(event->began),
                           value_number(event->time),
                           value_text(event->details ? json_line(event->details) : NULL)));
}

void rows_drop_event(struct rows *rows, const char *kind, int64_t began) {
    transaction_add(&rows->transaction,
                    "DELETE FROM events WHERE container = ?2 AND kind = ?3 AND began = ?4",
                    VALUES(WHOSE(rows), value_text(kind), value_number(began)));
}

void rows_put_setup(struct rows *rows, const char *kind, int64_t time, json_object *setup) {
    static const char *const statements[] = {
        // The revision of an event that is being replaced goes, unless another has come to use it.
        "DELETE FROM revisions WHERE lineage = ?1 AND number = " LAST_REVISION " AND ("
        "  SELECT min(container = ?2 AND kind = ?3 AND began = ?4) FROM events"
        "  WHERE lineage = ?1 AND revision = number)",
        "INSERT OR REPLACE INTO events VALUES (?1, ?2, ?3, ?4, ?4, NULL, NULL, " LAST_REVISION ")",
        "INSERT INTO revisions (lineage, number, setup) SELECT ?1, ifnull(" LAST_REVISION
        ", 0) + 1, ?5 WHERE ?5 IS NOT ("
        "  SELECT setup FROM revisions WHERE lineage = ?1 AND number = " LAST_REVISION ")",
        "UPDATE events SET revision = " LAST_REVISION
        " WHERE container = ?2 AND kind = ?3 AND began = ?4",
    };
    for (size_t i = 0; i < COUNT(statements); i++)
        transaction_add(&rows->transaction, statements[i],
                        VALUES(WHOSE(rows), value_text(kind), value_number(time),
                               value_text(json_line(setup))));
}

// A removal that has no time of its own began at 0.
void rows_put_removal(struct rows *rows, int64_t time, bool is_time_known) {
    rows_put_event(rows, &(struct event){ "removed", is_time_known ? time : 0, time });
    transaction_add(&rows->transaction, "UPDATE containers SET is_removed = 1 WHERE id = ?2",
                    VALUES(WHOSE(rows)));
}

void rows_date_removals(struct rows *rows, int64_t created) {
    transaction_add(&rows->transaction,
                    "UPDATE events SET time = ?3 - 1 WHERE lineage = ?1 AND kind = 'removed' AND"
                    " began = 0 AND time >= ?3",
                    VALUES(WHOSE(rows), value_number(created)));
}

void rows_commit(struct rows *rows, struct store *store) {
    if (!rows->transaction)
        return;
    for (size_t i = 0; i < COUNT(trims); i++)
        transaction_add(&rows->transaction, trims[i], VALUES(value_text(rows->lineage)));
    store_run(store, NULL, TAKE(rows->transaction), NULL, NULL);
}

// An app's revisions stay for as long as it does.
void rows_drop_older(struct store *store, int64_t time) {
    store_ask(store, NULL, "DELETE FROM events WHERE time < ? AND revision IS previous",
              VALUES(value_number(time)), NULL, NULL);
}

void rows_drop_app(struct store *store, const char *lineage) {
    static const char *const statements[] = {
        "DELETE FROM apps WHERE lineage = ?",
        "DELETE FROM containers WHERE lineage = ?",
        "DELETE FROM revisions WHERE lineage = ?",
        "DELETE FROM events WHERE lineage = ?",
    };
    struct transaction *transaction = NULL;
    for (size_t i = 0; i < COUNT(statements); i++)
        transaction_add(&transaction, statements[i], VALUES(value_text(lineage)));
    store_run(store, NULL, transaction, NULL, NULL);
}

json_object *rows_load(struct store *store, struct error *err) {
    struct transaction *transaction = NULL;
    transaction_add(&transaction, "SELECT lineage, app FROM apps", NULL);
    transaction_add(&transaction,
                    "SELECT id, lineage, created, mark FROM containers WHERE NOT is_removed", NULL);
    return store_read_first(store, transaction, err);
}

void rows_read_events(struct store *store, struct op **slot, const char *lineage, int64_t since,
                      int64_t limit, store_done *done, void *owner) {
    store_ask(store, slot,
              "SELECT kind, container, began, time, details, revision, this.setup AS setup,"
              "  before.setup AS setup_before FROM events"
              " LEFT JOIN revisions this ON this.lineage = ?1 AND this.number = revision"
              "  AND revision <> previous"
              " LEFT JOIN revisions before ON before.lineage = ?1 AND before.number = previous"
              "  AND revision <> previous"
              " WHERE events.lineage = ?1 AND time >= ?2 ORDER BY time DESC, events.rowid DESC"
              " LIMIT ?3",
              VALUES(value_text(lineage), value_number(since), value_number(limit)), done, owner);
}

void rows_read_previous(struct store *store, struct op **slot, const char *container,
                        store_done *done, void *owner) {
    store_ask(store, slot,
              "SELECT other.id, other.logs FROM containers this JOIN containers other USING"
              " (lineage) WHERE this.id = ? AND other.created < this.created AND"
              " json_extract(other.mark, '$.started') ORDER BY other.created DESC LIMIT 1",
              VALUES(value_text(container)), done, owner);
}

void rows_read_revisions(struct store *store, struct op **slot, json_object *lineages,
                         store_done *done, void *owner) {
    store_ask(store, slot,
              "SELECT lineage, number, json_extract(setup, '$.image') AS image,"
              " json_extract(setup, '$.image_id') AS image_id,"
              " json_extract(setup, '$.image_digest') AS image_digest,"
              " (SELECT group_concat(json_extract(value, '$.source'), ' ') FROM"
              "  json_each(setup, '$.mounts') WHERE json_extract(value, '$.type') = 'volume')"
              "  AS volumes"
              " FROM revisions WHERE lineage IN (SELECT value FROM json_each(?))"
              " ORDER BY number DESC",
              VALUES(value_text(json_line(lineages))), done, owner);
}

void rows_read_setups(struct store *store, struct op **slot, const char *lineage, store_done *done,
                      void *owner) {
    store_ask(store, slot,
              "SELECT number, setup, was_rolled_back FROM revisions WHERE lineage = ?"
              " ORDER BY number DESC",
              VALUES(value_text(lineage)), done, owner);
}

void rows_read_volume_users(struct store *store, struct op **slot, const char *volume,
                            store_done *done, void *owner) {
    store_ask(store, slot,
              "SELECT lineage, name, min(json_extract(value, '$.read_only')) AS read_only"
              " FROM revisions JOIN apps USING (lineage), json_each(setup, '$.mounts')"
              " WHERE json_extract(value, '$.type') = 'volume' AND"
              " json_extract(value, '$.source') = ? GROUP BY lineage",
              VALUES(value_text(volume)), done, owner);
}

void rows_mark_rolled_back(struct store *store, const char *container) {
    store_ask(store, NULL,
              "UPDATE revisions SET was_rolled_back = 1 WHERE (lineage, number) IN (SELECT lineage,"
              " revision FROM events WHERE container = ? AND revision IS NOT previous)",
              VALUES(value_text(container)), NULL, NULL);
}
