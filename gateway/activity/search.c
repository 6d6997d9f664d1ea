#include "gateway/activity/search.h"

#include "base/timestamp.h"
#include <sys/param.h>

#define VISIBLE                                                                               \
    "(key_digest = ?1 OR ?2) AND (?3 OR (app IS NULL AND key_digest = ?1) OR " STORE_REACHES( \
        "?4") ")"
#define VIEWER(key, patterns)                                                 \
    value_text((key)->digest.hex), value_number((key)->scope >= SCOPE_ADMIN), \
        value_number(key_reaches_all(key)), value_text(json_line(patterns))

// clang-format off
#define FIELD(name) "json_extract(item, '$." name "')"
#define IS_RUNNING "(outcome = 'started' OR " FIELD("left_running") ")"
// To look at a job that has failed is no failure, and nor is to leave a shell or stop watching.
#define HAS_FAILED                                                                                \
    "(NOT (" FIELD("terminal") " IS 1 AND outcome IN ('ok', 'cancelled')) AND"                    \
    " NOT (is_poll AND outcome = 'cancelled') AND"                                                \
    " (outcome NOT IN ('ok', 'started', 'pending') OR " FIELD("tool") " <> 'sandbox_job' AND"     \
    " (" FIELD("exit_code") " OR " FIELD("lost") " OR " FIELD("rolled_back") " OR NOT "           \
    FIELD("ready") " OR NOT " FIELD("reachable") ")))"
// The last digit of its ID is 1 for what a job's leftover processes have changed.
#define OF_CHANGE(column, digit) \
    "(SELECT " column " FROM changes WHERE lineage = activity.lineage AND id = change || " digit ")"
#define HAS_CHANGED                                                                  \
    "(change NOT NULL AND ifnull(" OF_CHANGE("1", "0") ", " OF_CHANGE("1", "1") ") OR " \
    FIELD("unrecorded") " NOT NULL OR " FIELD("action") " = 'restore' AND outcome = 'ok')"
#define IS_ON_APP(name)                                                                         \
    "(ifnull(lineage = " STORE_LINEAGE_OF(name) ", matches(" name ", app)) OR lineage IN"       \
    " (SELECT lineage FROM apps WHERE " name " IN (json_extract(apps.app, '$.traits.service')," \
    " json_extract(apps.app, '$.traits.project') || '/' || json_extract(apps.app, '$.traits.service'))))"

// A key is not shown its own polls. With `+number`, the range of times does not choose the index.
#define FILTERED(number)                                                                            \
    "SELECT number, revision, id, outcome, item, " HAS_FAILED " AS has_failed, "                    \
    OF_CHANGE("id", "0") " AS first_change, " OF_CHANGE("is_undone", "0") " AS is_undone, "         \
    OF_CHANGE("id", "1") " AS later_change FROM activity WHERE " VISIBLE                            \
    " AND NOT (is_poll AND key_digest = ?1) AND (?5 IS NULL OR key = ?5)"                           \
    " AND (?6 IS NULL OR " IS_ON_APP("?6") ") AND " number " BETWEEN ?10 AND ?11"                       \
    " AND CASE ?7 WHEN 'failed' THEN " HAS_FAILED " WHEN 'running' THEN " IS_RUNNING                \
    " WHEN 'changed' THEN " HAS_CHANGED " ELSE ?7 IS NULL OR outcome = ?7 END"
// clang-format on

void activity_search(struct activity *activity, struct op **slot,
                     const struct activity_search *search, store_done *done, void *owner) {
    auto_json *patterns = key_patterns(search->viewer);
    const char *sql = FILTERED("number") " ORDER BY number DESC LIMIT ?9";
    struct value from = value_number(search->after);
    int64_t last = MIN(search->until ? search->until / 1000 : INT64_MAX,
                       search->before ? search->before - 1 : INT64_MAX);
    if (search->id) {
        sql = FILTERED("+number") " AND id = ?8 LIMIT ?9";
        from = value_text(search->id);
    } else if (search->after) {
        sql = FILTERED("+number") " AND revision > ?8 ORDER BY revision LIMIT ?9";
    }
    struct transaction *transaction = NULL;
    transaction_add(&transaction, sql,
                    VALUES(VIEWER(search->viewer, patterns), value_text(search->key),
                           value_text(search->app), value_text(search->outcome), from,
                           value_number(search->limit), value_number(search->since / 1000),
                           value_number(last)));
    if (search->after)
        transaction_add(
            &transaction,
            "SELECT max(ifnull(max(revision), 0), ?) AS newest, ? AS most FROM activity",
            VALUES(from, value_number(search->limit)));
    else
        activity_flush(activity);
    store_run(activity->store, slot, transaction, done, owner);
}

static json_object *describe(json_object *row, const char *node) {
    json_object *item = json_new_object();
    json_set_shared(item, "id", json_get(row, "id"));
    json_set_text(item, "time", timestamp_format(json_get_int(row, "number") * 1000, true).text);
    json_set_text(item, "node", node);
    json_set_shared(item, "command", json_get(json_get(row, "item"), "job_command"));
    json_copy_members(item, json_get(row, "item"));
    json_object_object_del(item, "job_command");
    json_object_object_del(item, "recorded_as");
    json_set_shared(item, "outcome", json_get(row, "outcome"));
    json_set_bool(item, "failed", json_get_int(row, "has_failed"));
    json_set_shared(item, "change", json_get(row, "first_change"));
    json_set_shared(item, "later_change", json_get(row, "later_change"));
    if (json_get_int(row, "is_undone"))
        json_set_bool(item, "undone", true);
    json_set_shared(item, "position", json_get(row, "number"));
    // A configure has an argument of the same name.
    json_set_shared(item, "to_revision", json_get(item, "revision"));
    json_set_shared(item, "revision", json_get(row, "revision"));
    return item;
}

json_object *activity_page(json_object *rows, const char *node) {
    json_object *page = json_new_object(), *items = json_set_array(page, "activity"), *last = NULL;
    json_each (row, rows) {
        // Past what the key may not see too, so that no row is looked at twice.
        if (json_get(row, "newest"))
            json_set_shared(page, "after",
                            (int64_t)json_length(items) < json_get_int(row, "most")
                                ? json_get(row, "newest")
                                : json_get(last, "revision"));
        else
            json_push(items, describe(last = row, node));
    }
    return page;
}

void activity_read_cast(struct activity *activity, struct op **slot, const struct key *viewer,
                        const char *id, store_done *done, void *owner) {
    auto_json *patterns = key_patterns(viewer);
    activity_flush(activity);
    store_ask(activity->store, slot,
              "SELECT lines FROM activity JOIN casts ON call = number WHERE id = ?5 AND " VISIBLE
              " ORDER BY casts.rowid",
              VALUES(VIEWER(viewer, patterns), value_text(id)), done, owner);
}

void activity_workers(struct activity *activity, struct op **slot, const struct key *viewer,
                      int64_t since, store_done *done, void *owner) {
    auto_json *patterns = key_patterns(viewer);
    store_ask(activity->store, slot,
              "SELECT DISTINCT app, key FROM activity WHERE number > ?5 AND " VISIBLE
              " AND " FIELD("acts") " AND outcome NOT IN ('forbidden', 'invalid_argument')",
              VALUES(VIEWER(viewer, patterns), value_number(since / 1000)), done, owner);
}

void activity_last_uses(struct activity *activity, struct op **slot, json_object *digests,
                        store_done *done, void *owner) {
    activity_flush(activity);
    store_ask(activity->store, slot,
              "SELECT value AS key_digest, (SELECT max(number) FROM activity WHERE key_digest = "
              "value) * 1000 AS time FROM json_each(?)",
              VALUES(value_text(json_line(digests))), done, owner);
}
