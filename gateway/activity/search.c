#include "gateway/activity/search.h"

#include "base/timestamp.h"

#define VISIBLE                                                                               \
    "(key_digest = ?1 OR ?2) AND (?3 OR (app IS NULL AND key_digest = ?1) OR " STORE_REACHES( \
        "?4") ")"
#define VIEWER(key, patterns)                                                 \
    value_text((key)->digest.hex), value_number((key)->scope >= SCOPE_ADMIN), \
        value_number(key_reaches_all(key)), value_text(json_line(patterns))

// A key is not shown its own polls.
#define FILTERED                                                                     \
    "SELECT number, revision, id, item FROM activity WHERE " VISIBLE                 \
    " AND NOT (is_poll AND key_digest = ?1) AND (?5 IS NULL OR key = ?5) "           \
    " AND (?6 IS NULL OR ifnull(lineage = " STORE_LINEAGE_OF(                        \
        "?6") ", app = ?6))"                                                         \
              " AND (?7 IS NULL OR outcome = ?7 OR (?7 = 'failed' AND"               \
              " (outcome NOT IN ('ok', 'started', 'pending') OR json_extract(item, " \
              "'$.exit_code'))))"

void activity_search(struct activity *activity, struct op **slot,
                     const struct activity_search *search, store_done *done, void *owner) {
    auto_json *patterns = key_patterns(search->viewer);
    const char *sql = FILTERED " AND number < ?8 ORDER BY number DESC LIMIT ?9";
    struct value from = value_number(search->before ? search->before : INT64_MAX);
    if (search->id) {
        sql = FILTERED " AND id = ?8 LIMIT ?9";
        from = value_text(search->id);
    } else if (search->after) {
        sql = FILTERED " AND revision > ?8 ORDER BY revision LIMIT ?9";
        from = value_number(search->after);
    }
    struct transaction *transaction = NULL;
    transaction_add(&transaction, sql,
                    VALUES(VIEWER(search->viewer, patterns), value_text(search->key),
                           value_text(search->app), value_text(search->outcome), from,
                           value_number(search->limit)));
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
    json_copy_members(item, json_get(row, "item"));
    json_set_shared(item, "position", json_get(row, "number"));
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

void activity_last_uses(struct activity *activity, struct op **slot, json_object *digests,
                        store_done *done, void *owner) {
    activity_flush(activity);
    store_ask(activity->store, slot,
              "SELECT value AS key_digest, (SELECT max(number) FROM activity WHERE key_digest = "
              "value) * 1000 AS time FROM json_each(?)",
              VALUES(value_text(json_line(digests))), done, owner);
}
