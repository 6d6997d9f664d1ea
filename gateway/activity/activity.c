#include "gateway/activity/activity.h"

#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "common/budget.h"
#include "gateway/filter/mask.h"

static const double WRITE_AFTER = 0.1, AGE_EVERY = 600;
enum { BATCH_SHARE = 16 << 20, ROW_SIZE = 200, ID_DIGITS = 12, POLL_SECONDS = 3600 };

static const char write_item[] =
    "INSERT INTO activity VALUES ("
    "  max(?1, (SELECT ifnull(max(number), 0) + 1 FROM activity)),"
    "  max(?1, (SELECT ifnull(max(revision), 0) + 1 FROM activity)),"
    "  ?2, ?3, ?4, ?5, ifnull(?6, 'ok'), ?7, length(?8) + ?9, ?8, " STORE_LINEAGE_OF(
        "?5") ")"
              " ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, outcome = ifnull(?6, "
              "outcome),"
              "  size = size - length(item) + length(json_patch(item, ?8)), item = "
              "json_patch(item, ?8)"
              " WHERE NOT is_poll";

// The oldest go first, of the key that keeps the most.
static const char make_room[] =
    "DELETE FROM activity WHERE (SELECT sum(size) FROM activity) > ?1 AND number IN ("
    "  SELECT number FROM ("
    "    SELECT number, sum(size) OVER (ORDER BY held, number DESC) AS total FROM ("
    "      SELECT number, size, sum(size) OVER (PARTITION BY key_digest ORDER BY number DESC)"
    "      AS held FROM activity))"
    "  WHERE total > ?1 * 3 / 4)";

static void on_due(void *owner);

static void plan_write(struct activity *activity) {
    if (!activity->due && !activity->writing && activity->batch_size)
        timer_start(&activity->due, WRITE_AFTER, on_due, activity);
}

static void on_written(void *owner, json_object *rows, const struct error *err) {
    struct activity *activity = owner;
    plan_write(activity);
    waiters_wake(&activity->followers, NULL);
}

static void add_item(struct transaction **transaction, const char *id, json_object *entry) {
    json_object *item = json_get(entry, "item");
    transaction_add(transaction, write_item,
                    VALUES(value_number(timestamp_now() / 1000), value_text(id),
                           value_text(json_get_text(entry, "key_digest")),
                           value_text(json_get_text(item, "key")),
                           value_text(json_get_text(item, "app")),
                           value_text(json_get_text(item, "outcome")),
                           value_number(json_get_bool(entry, "is_poll")),
                           value_text(json_line(item)), value_number(ROW_SIZE)));
}

void activity_flush(struct activity *activity) {
    struct transaction *transaction = NULL;
    if (!activity->batch_size)
        return;
    json_each_member (member, activity->batch)
        add_item(&transaction, json_member_key(member), json_member_value(member));
    activity->unpruned += activity->batch_size;
    if (activity->unpruned > (size_t)activity->keep_size / 8) {
        activity->unpruned = 0;
        transaction_add(&transaction, make_room, VALUES(value_number(activity->keep_size)));
    }
    store_run(activity->store, NULL, transaction, NULL, NULL);
    if (activity->casts)
        store_run(activity->store, NULL, TAKE(activity->casts), NULL, NULL);
    // Those two always run. This empty one only tells when they have.
    store_run(activity->store, &activity->writing, NULL, on_written, activity);
    op_cancel(&activity->due);
    json_drop(&activity->batch);
    json_drop(&activity->held);
    activity->batch_size = 0;
}

static void on_due(void *owner) {
    activity_flush(owner);
}

// The batch grows only while the database is behind.
static bool take_room(struct activity *activity, const char *key_digest, size_t size,
                      size_t share) {
    size_t own = (size_t)json_get_int(activity->held, key_digest);
    bool fits = budget_fits(share, own + size, activity->batch_size - own);
    if (!fits && !activity->has_dropped)
        log_warn("the state database is behind, so some activity is left out");
    activity->has_dropped = !fits;
    if (!fits)
        return false;
    if (!activity->batch_size) {
        activity->batch = json_new_object();
        activity->held = json_new_object();
    }
    json_set_int(activity->held, key_digest, (int64_t)(own + size));
    activity->batch_size += size;
    plan_write(activity);
    return true;
}

static void merge(struct activity *activity, const char *id, const char *key_digest, bool is_poll,
                  json_object *fields) {
    if (!take_room(activity, key_digest, strlen(json_line(fields)) + ROW_SIZE, BATCH_SHARE))
        return;
    json_object *entry = json_get(activity->batch, id);
    if (!entry) {
        entry = json_set_object(activity->batch, id);
        json_set_text(entry, "key_digest", key_digest);
        json_set_bool(entry, "is_poll", is_poll);
        json_set_object(entry, "item");
    }
    json_copy_members(json_get(entry, "item"), fields);
}

void activity_amend(struct activity *activity, const char *call, const char *key_digest,
                    json_object *fields) {
    merge(activity, call, key_digest, false, fields);
}

bool activity_add_cast(struct activity *activity, const struct key *key, const char *call,
                       const char *lines) {
    // With half a share, a flood on a terminal leaves room for the key's calls.
    if (!take_room(activity, key->digest.hex, strlen(lines), BATCH_SHARE / 2))
        return false;
    transaction_add(&activity->casts,
                    "INSERT INTO casts SELECT number, ?2 FROM activity WHERE id = ?1",
                    VALUES(value_text(call), value_text(lines)));
    transaction_add(&activity->casts, "UPDATE activity SET size = size + ?2 WHERE id = ?1",
                    VALUES(value_text(call), value_number((int64_t)strlen(lines))));
    return true;
}

static void mask_subjects(json_object *item, const struct masker *masker) {
    for (const char *const *name = WORDS("command", "reason"); *name; name++) {
        const char *text = json_get_text(item, *name);
        auto_free char *masked =
            text ? (text_is(*name, "command") ? mask_script : mask_log)(masker, text) : NULL;
        json_set_text(item, *name, masked);
    }
}

// A poll has the same ID as its repeats within the hour, so only the first is stored.
static struct digest choose_id(const struct audit_record *record, const char *key_digest) {
    struct digest id = { 0 };
    if (record->is_poll) {
        auto_free char *what =
            xformat("%s %s %s %s %s %lld", key_digest, record->app ? record->app : "", record->tool,
                    record->outcome, json_line(record->details),
                    (long long)(timestamp_now() / NANOSECONDS / POLL_SECONDS));
        id = crypto_sha256(what, strlen(what));
    } else if (record->call) {
        memcpy(id.hex, record->call, ID_DIGITS);
    } else {
        crypto_random_hex(id.hex, ID_DIGITS + 1);
    }
    id.hex[ID_DIGITS] = '\0';
    return id;
}

static int take_line(struct audit_subscriber *subscriber, const struct audit_record *record,
                     json_object *line, struct error *err) {
    struct activity *activity = CONTAINER_OF(subscriber, struct activity, subscriber);
    const char *key_digest = record->caller->key ? record->caller->key->digest.hex : "";
    if (record->is_poll && text_is(record->outcome, "started"))
        return 0;
    auto_json *item = json_new_object();
    json_copy_members(item, line);
    json_copy_members(item, record->content);
    json_object_object_del(item, "time");
    json_object_object_del(item, "call");
    // The outcome stays the call's own.
    if (text_is(record->outcome, AUDIT_JOB_ENDED))
        json_object_object_del(item, "outcome");
    mask_subjects(item, record->masker ? record->masker : &(struct masker){ 0 });
    merge(activity, choose_id(record, key_digest).hex, key_digest, record->is_poll, item);
    return 0;
}

// These were under way when an earlier gateway died.
static void on_unfinished(void *owner, json_object *rows, const struct error *err) {
    auto_json *fields = json_new_object();
    json_set_text(fields, "outcome", "interrupted");
    json_each (row, rows)
        merge(owner, json_get_text(row, "id"), json_get_text(row, "key_digest"), false, fields);
}

static void drop_old_calls(void *owner) {
    struct activity *activity = owner;
    store_ask(activity->store, NULL, "DELETE FROM activity WHERE number < ?",
              VALUES(value_number(timestamp_now() / 1000 - (int64_t)(activity->keep * 1e6))), NULL,
              NULL);
    store_ask(activity->store, NULL, make_room, VALUES(value_number(activity->keep_size)), NULL,
              NULL);
    timer_start(&activity->ageing, MAX(MIN(activity->keep, AGE_EVERY), 1), drop_old_calls,
                activity);
}

void activity_open(struct activity *activity, struct audit *audit) {
    activity->subscriber.take = take_line;
    audit_subscribe(audit, &activity->subscriber);
    drop_old_calls(activity);
    store_ask(activity->store, &activity->recovering,
              "SELECT id, key_digest FROM activity WHERE outcome = 'started'", NULL, on_unfinished,
              activity);
}

void activity_close(struct activity *activity) {
    audit_unsubscribe(&activity->subscriber);
    activity_flush(activity);
    op_cancel(&activity->writing);
    op_cancel(&activity->ageing);
    op_cancel(&activity->recovering);
}
