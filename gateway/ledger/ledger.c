#include "gateway/ledger/ledger.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "docker/containers.h"

static const double AGE_EVERY = 600, CLOCK_SKEW = 60;

#define COLUMNS \
    "number, id, app_id, time, why_not, is_collected, is_undone, is_interim, label, summary"
#define UNFINISHED "(NOT is_collected OR is_interim)"
// A procedure under way may yet have to undo these.
#define IS_PINNED                                                                          \
    "id IN (SELECT value FROM procedures, json_each(call, '$.arguments.undo_on_failure') " \
    "WHERE outcome IS NULL)"
#define THE_CHANGE "lineage = ?1 AND id = ?2"
#define KEY(key) value_text((key)->lineage), value_text((key)->id.text)
#define COPY_AT(position) "(SELECT data FROM copies WHERE change = ?1 AND position = " position ")"
#define ON_THE_VOLUME                                                            \
    "time <= ?2 AND EXISTS (SELECT 1 FROM json_each(summary, '$.mounts') WHERE " \
    "json_extract(value, '$.volume') = ?1)"

// The oldest go first, of the app that keeps the most. The one that is being added stays. A little
// more goes than must, so that the next changes need not sort them all again.
static const char make_room[] =
    "DELETE FROM changes WHERE number IN (SELECT number FROM ("
    "  SELECT number, id, sum(size) OVER (ORDER BY id = ?2 DESC, held, number DESC) AS total FROM ("
    "    SELECT number, changes.id, size, sum(size) OVER (PARTITION BY lineage ORDER BY number "
    "DESC) AS held"
    "    FROM state CROSS JOIN changes WHERE changes_size > ?1))"
    "  WHERE total > ?1 - ?1 / 50 AND id <> ?2 AND NOT " IS_PINNED ")";

// To undo an undo puts its change in force again, and so on down the chain.
static const char mark_undone[] =
    "WITH RECURSIVE chain (id, depth) AS (SELECT ?2, 0 UNION ALL"
    "  SELECT json_extract(label, '$.undoes'), depth + 1 FROM chain JOIN changes"
    "  ON lineage = ?1 AND changes.id = chain.id WHERE depth < 100)"
    " UPDATE changes SET is_undone = depth % 2 = 0 FROM chain WHERE lineage = ?1 AND changes.id = "
    "chain.id";

struct change_key change_key_of(const char *lineage, const char *id) {
    struct change_key key = { lineage };
    snprintf(key.id.text, sizeof key.id.text, "%s", id && strlen(id) == CHANGE_ID_LENGTH ? id : "");
    return key;
}

void ledger_add_head(const struct ledger *ledger, struct transaction **transaction,
                     const struct change_key *key, const char *app_id,
                     const struct collected *collected) {
    auto_wire manifest = { 0 };
    manifest_write(&collected->manifest, &manifest);
    int64_t time = collected->manifest.time_us * 1000, now = timestamp_now();
    transaction_add(transaction,
                    "DELETE FROM changes WHERE " THE_CHANGE
                    " AND NOT is_collected AND NOT is_interim",
                    VALUES(KEY(key)));
    transaction_add(
        transaction,
        "INSERT INTO changes (lineage, id, app_id, time, size, label, summary, manifest, "
        "is_interim) "
        "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (lineage, id) DO UPDATE SET time "
        "= ?4, "
        "size = ?5, summary = ?7, manifest = ?8 WHERE is_interim",
        VALUES(KEY(key), value_text(app_id),
               value_number(time && time < now + (int64_t)CLOCK_SKEW * NANOSECONDS ? time : now),
               value_number(collected->size), value_text(json_line(collected->label)),
               value_text(json_line(collected->summary)), value_bytes(wire_written(&manifest)),
               value_number(collected->is_interim)));
    transaction_add(transaction, make_room,
                    VALUES(value_number(ledger->keep_size), value_text(key->id.text)));
}

void ledger_add_piece(struct transaction **transaction, const struct change_key *key,
                      int64_t position, struct wire_view data) {
    transaction_add(
        transaction,
        "INSERT INTO copies SELECT number, ?3, sha256(?4), ?4 FROM changes WHERE " THE_CHANGE
        " AND " UNFINISHED,
        VALUES(KEY(key), value_number(position), value_bytes(data)));
    (*transaction)->is_bulk = true;
}

void ledger_add_end(struct transaction **transaction, const struct change_key *key,
                    const struct collected *collected) {
    const char *undoes = json_get_text(collected->label, "undoes");
    if (collected->completes_undo && undoes)
        transaction_add(transaction, mark_undone,
                        VALUES(value_text(key->lineage), value_text(undoes)));
    transaction_add(
        transaction,
        "UPDATE changes SET is_collected = 1, is_interim = ?4, why_not = iif(manifest IS "
        "NULL, why_not, ?3) WHERE " THE_CHANGE " AND " UNFINISHED,
        VALUES(KEY(key), value_text(collected->why_not), value_number(collected->is_interim)));
}

void ledger_add_withdrawal(struct transaction **transaction, const struct change_key *key) {
    transaction_add(transaction, "DELETE FROM changes WHERE " THE_CHANGE " AND is_interim",
                    VALUES(KEY(key)));
}

void ledger_add_setup_head(const struct ledger *ledger, struct transaction **transaction,
                           const struct change_key *key, const char *app_id, json_object *label,
                           json_object *archives) {
    int64_t size = 0, position = 0;
    json_each (archive, archives)
        size += json_object_get_string_len(archive);
    transaction_add(transaction, "DELETE FROM changes WHERE " THE_CHANGE, VALUES(KEY(key)));
    transaction_add(transaction,
                    "INSERT INTO changes (lineage, id, app_id, time, size, label, summary) VALUES"
                    " (?1, ?2, ?3, ?4, ?5, ?6, '{\"setup\":{},\"paths\":[]}')",
                    VALUES(KEY(key), value_text(app_id), value_number(timestamp_now()),
                           value_number(size), value_text(json_line(label))));
    json_each (archive, archives)
        ledger_add_piece(transaction, key, position++,
                         (struct wire_view){ json_object_get_string(archive),
                                             (size_t)json_object_get_string_len(archive) });
    transaction_add(transaction, make_room,
                    VALUES(value_number(ledger->keep_size), value_text(key->id.text)));
}

// The undo of a configure gives its new container the files of the one that was `replaced`. So the
// changes to those can be undone there.
static const char move_changes[] =
    "UPDATE changes SET app_id = undo.app_id FROM (SELECT app_id FROM changes WHERE " THE_CHANGE
    ") AS undo WHERE lineage = ?1 AND reversal IS NULL AND changes.app_id ="
    " (SELECT json_extract(summary, '$.replaced') FROM changes WHERE lineage = ?1 AND id = ?3)";

void ledger_add_setup_end(struct transaction **transaction, const struct change_key *key,
                          json_object *summary, json_object *reversal, const char *undoes) {
    if (undoes) {
        transaction_add(transaction, mark_undone,
                        VALUES(value_text(key->lineage), value_text(undoes)));
        transaction_add(transaction, move_changes, VALUES(KEY(key), value_text(undoes)));
    }
    transaction_add(
        transaction,
        "UPDATE changes SET is_collected = 1, summary = ?3, reversal = ?4, size = size +"
        " length(?3) + length(?4) WHERE " THE_CHANGE " AND NOT is_collected",
        VALUES(KEY(key), value_text(json_line(summary)), value_text(json_line(reversal))));
}

void ledger_drop_unfinished(const struct ledger *ledger, const char *id) {
    store_ask(ledger->store, NULL, "DELETE FROM changes WHERE id = ? AND NOT is_collected",
              VALUES(value_text(id)), NULL, NULL);
}

void ledger_read_archive(const struct ledger *ledger, struct op **slot,
                         const struct change_key *key, size_t index, store_done *done,
                         void *owner) {
    store_ask(ledger->store, slot,
              "SELECT data FROM changes JOIN copies ON change = number WHERE " THE_CHANGE
              " AND position = ?3",
              VALUES(KEY(key), value_number((int64_t)index)), done, owner);
}

void ledger_list(const struct ledger *ledger, struct op **slot, const char *lineage,
                 const struct change_search *search, store_done *done, void *owner) {
    const char *all =
        "SELECT " COLUMNS
        " FROM changes WHERE lineage = ?1 AND time BETWEEN ?5 AND ?6 AND (?4 IS NULL OR "
        "json_extract(label, '$.key') = ?4) ORDER BY time DESC, number DESC LIMIT ?2";
    const char *some =
        "SELECT " COLUMNS " FROM changes WHERE lineage = ?1 AND id IN (SELECT value FROM "
        "json_each(?3)) ORDER BY time DESC, number DESC LIMIT ?2";
    store_ask(ledger->store, slot, search->ids ? some : all,
              VALUES(value_text(lineage), value_number(search->limit),
                     value_text(json_line(search->ids)), value_text(search->key),
                     value_number(search->since),
                     value_number(search->until ? search->until : INT64_MAX)),
              done, owner);
}

void ledger_load(const struct ledger *ledger, struct op **slot, const struct change_key *key,
                 store_done *done, void *owner) {
    store_ask(ledger->store, slot,
              "SELECT " COLUMNS ", manifest, reversal FROM changes WHERE " THE_CHANGE,
              VALUES(KEY(key)), done, owner);
}

void ledger_read_pieces(const struct ledger *ledger, struct op **slot, int64_t number,
                        int64_t after, store_done *done, void *owner) {
    store_ask(ledger->store, slot,
              "WITH next AS (SELECT position, hash FROM pieces WHERE change = ?1 AND position > ?2 "
              "ORDER BY position LIMIT 1000)"
              " SELECT position, data FROM next JOIN chunks USING (hash) WHERE position < (SELECT "
              "min(position) FROM next) + 1048576 ORDER BY position",
              VALUES(value_number(number), value_number(after)), done, owner);
}

void ledger_add_diff(struct transaction **transaction, int64_t number, int64_t old_offset,
                     int64_t new_offset) {
    transaction_add(
        transaction, "SELECT diff(" COPY_AT("?2") ", " COPY_AT("?3") ") AS hunks",
        VALUES(value_number(number), value_number(old_offset), value_number(new_offset)));
    (*transaction)->is_bulk = true;
}

void ledger_mark_undone(const struct ledger *ledger, const struct change_key *key) {
    store_ask(ledger->store, NULL, mark_undone, VALUES(KEY(key)), NULL, NULL);
}

// In a manifest, each path is followed by the tag of its root.
void ledger_find_later(const struct ledger *ledger, struct op **slot, const struct change_key *key,
                       int64_t time, json_object *paths, store_done *done, void *owner) {
    store_ask(
        ledger->store, slot,
        "WITH later AS MATERIALIZED (SELECT id, manifest, label, time FROM changes WHERE lineage = "
        "?1 AND id <> ?2 AND time >= ?3 AND NOT is_undone ORDER BY time DESC LIMIT 200)"
        " SELECT later.id, value AS path, json_extract(label, '$.key') AS key FROM later, "
        "json_each(?4) WHERE instr(manifest, CAST(value || char(?5) AS BLOB)) ORDER BY time DESC",
        VALUES(KEY(key), value_number(time), value_text(json_line(paths)), value_number(TAG_ROOT)),
        done, owner);
}

void ledger_forget_volume(const struct ledger *ledger, const char *name, int64_t time) {
    struct transaction *transaction = NULL;
    const struct value *values = VALUES(value_text(name), value_number(time));
    transaction_add(
        &transaction,
        "DELETE FROM pieces WHERE change IN (SELECT number FROM changes WHERE " ON_THE_VOLUME ")",
        values);
    transaction_add(
        &transaction,
        "UPDATE changes SET manifest = NULL, size = 2048, is_collected = 1, why_not = 'its volume "
        "has been removed, and with that its copies' WHERE manifest IS NOT NULL AND " ON_THE_VOLUME,
        values);
    store_run(ledger->store, NULL, transaction, NULL, NULL);
}

struct change change_of(json_object *row) {
    json_object *label = json_get(row, "label"), *summary = json_get(row, "summary");
    struct change change = {
        .row = row,
        .id = json_get_text(row, "id"),
        .app_id = json_get_text(row, "app_id"),
        .undoes = json_get_text(label, "undoes"),
        .gap = json_get_text(row, "why_not"),
        .number = json_get_int(row, "number"),
        .time = json_get_int(row, "time"),
        .files = json_get_int(summary, "files"),
        .is_collected = json_get_int(row, "is_collected"),
        .is_undone = json_get_int(row, "is_undone"),
        .is_command = json_get(label, "command"),
        .label = label,
        .paths = json_get(summary, "paths"),
        .mounts = json_get(summary, "mounts"),
        .access = json_get(summary, "access"),
        .setup = json_get(summary, "setup"),
        .reversal = json_get(row, "reversal"),
        .has_layer = json_get_bool(summary, "has_layer"),
        .has_writer = json_get_bool(summary, "has_writer"),
        .needs_operate = json_get_bool(summary, "needs_operate"),
    };
    change.why_not = !change.is_collected ? "its copies have not all been fetched from the sandbox"
                     : change.gap         ? change.gap
                     : change.is_undone   ? "it has been undone already"
                                          : NULL;
    return change;
}

static void check_next_volume(struct ledger *ledger);

static void on_volume(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct ledger *ledger = owner;
    json_object *volume = json_at(ledger->volumes, 0);
    if (err && err->kind == ERR_NOT_FOUND)
        ledger_forget_volume(ledger, json_get_text(volume, "name"), json_get_int(volume, "time"));
    json_object_array_del_idx(ledger->volumes, 0, 1);
    check_next_volume(ledger);
}

static void check_next_volume(struct ledger *ledger) {
    if (json_length(ledger->volumes))
        docker_inspect_volume(ledger->docker, &ledger->checking,
                              json_get_text_or(json_at(ledger->volumes, 0), "name", ""), on_volume,
                              ledger);
}

// A removal is usually told by an event. This is for one that we missed.
static void on_volumes_listed(void *owner, json_object *rows, const struct error *err) {
    struct ledger *ledger = owner;
    json_drop(&ledger->volumes);
    ledger->volumes = json_object_get(rows);
    check_next_volume(ledger);
}

static void drop_old_changes(void *owner) {
    struct ledger *ledger = owner;
    store_ask(ledger->store, NULL, "DELETE FROM changes WHERE time < ? AND NOT " IS_PINNED,
              VALUES(value_number(timestamp_now() - (int64_t)(ledger->keep * (double)NANOSECONDS))),
              NULL, NULL);
    store_ask(ledger->store, &ledger->checking,
              "SELECT json_extract(value, '$.volume') AS name, max(time) AS time FROM changes, "
              "json_each(summary, '$.mounts') WHERE manifest IS NOT NULL AND name IS NOT NULL "
              "GROUP BY name",
              NULL, on_volumes_listed, ledger);
    timer_start(&ledger->ageing, MAX(MIN(ledger->keep, AGE_EVERY), 1), drop_old_changes, ledger);
}

void ledger_open(struct ledger *ledger) {
    drop_old_changes(ledger);
}

void ledger_close(struct ledger *ledger) {
    op_cancel(&ledger->ageing);
    op_cancel(&ledger->checking);
    json_drop(&ledger->volumes);
}
