#include "gateway/tools/history/recall.h"

#include <string.h>

#include "base/timestamp.h"
#include "gateway/history/rows.h"
#include "gateway/history/setup.h"
#include "gateway/tools/changes/access.h"
#include "gateway/tools/changes/listing.h"
#include "gateway/tools/disclosure.h"
#include "reconcile/gather.h"

struct recall {
    struct op op;
    struct op *step;
    const struct call *call;
    struct recall_request request;
    char *lineage, *name;
    json_object *event_rows, *change_rows;
};

static void recall_free(struct op *op) {
    struct recall *recall = CONTAINER_OF(op, struct recall, op);
    op_cancel(&recall->step);
    json_object_put(recall->request.app);
    json_object_put(recall->event_rows);
    json_object_put(recall->change_rows);
    free(recall->lineage);
    free(recall->name);
    free(recall);
}

static int newest_first(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = strcmp(json_get_text_or(second, "time", ""), json_get_text_or(first, "time", ""));
    return order ? order : (int)(json_get_int(first, "place") - json_get_int(second, "place"));
}

void recall_sort(json_object *events) {
    for (size_t i = 0; i < json_length(events); i++)
        json_set_int(json_at(events, i), "place", (int64_t)i);
    json_object_array_sort(events, newest_first);
    json_each (event, events)
        json_object_object_del(event, "place");
}

static json_object *add_event(const struct recall *recall, json_object *events, int64_t time,
                              const char *kind) {
    json_object *event = json_push_object(events);
    json_set_text(event, "time", timestamp_format(time, true).text);
    json_set_text(event, "app", recall->name);
    json_set_text(event, "kind", kind);
    return event;
}

static void add_row(const struct recall *recall, json_object *events, json_object *row,
                    bool has_tags) {
    json_object *event =
        add_event(recall, events, json_get_int(row, "time"), json_get_text(row, "kind"));
    json_copy_members(event, json_get(row, "details"));
    if (json_get_int(event, "count") > 1)
        json_set_text(event, "first_time", timestamp_format(json_get_int(row, "began"), true).text);
    if (json_get(row, "revision") || text_is(json_get_text(row, "kind"), "removed"))
        json_set_format(event, "container", "%.*s", SHORT_ID_LENGTH,
                        json_get_text_or(row, "container", ""));
    if (!json_get(row, "revision"))
        return;
    json_set_shared(event, "revision", json_get(row, "revision"));
    json_set(
        event, "differences",
        json_get(row, "setup") && json_get(row, "setup_before")
            ? setup_differences(json_get(row, "setup_before"), json_get(row, "setup"), has_tags)
            : json_new_array());
}

// With its container, it is no longer known what of a change the key may see.
static void add_changes(const struct recall *recall, json_object *events,
                        const struct blueprint *blueprint) {
    json_object *app = recall->request.app;
    auto_masker masker = { 0 };
    masker_learn(&masker, json_length(recall->change_rows) ? app : NULL);
    json_each (row, recall->change_rows) {
        struct change change = change_of(row);
        if (change.time < recall->request.since ||
            (app && !change_may_see(&change, blueprint, recall->call->caller->key->scope)))
            continue;
        auto_json *described = app ? listing_describe(&change, app, &masker) : NULL;
        json_object *event = add_event(recall, events, change.time, "change");
        json_set_text(event, "change_id", change.id);
        if (change.setup)
            json_set_bool(event, "of_setup", true);
        json_set_shared(event, "key", json_get(change.label, "key"));
        for (const char *const *name = WORDS("reason", "paths", "undoes", "undone", "undoable");
             *name; name++)
            json_set_shared(event, *name, json_get(described, *name));
    }
}

static void recall_end(struct recall *recall, const struct blueprint *blueprint,
                       const struct error *err) {
    auto_json *result = json_new_object();
    json_object *events = json_set_array(result, "events");
    json_each (row, recall->event_rows)
        add_row(recall, events, row, disclosure_allows_tags(recall->call, blueprint));
    add_changes(recall, events, blueprint);
    recall_sort(events);
    op_end(&recall->op);
    recall->request.done(recall->request.owner, err ? NULL : result, err);
    op_free(&recall->op);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    recall_end(owner, blueprint, refused ? NULL : err);
}

static bool has_differences(json_object *rows) {
    json_each (row, rows)
        if (json_get(row, "setup_before"))
            return true;
    return false;
}

// The blueprint says which changes the key may see, and whether secrets may have tags.
static void on_changes(void *owner, json_object *rows, const struct error *err) {
    struct recall *recall = owner;
    recall->change_rows = json_object_get(rows);
    if (!err && recall->request.app && (json_length(rows) || has_differences(recall->event_rows)))
        gather_for_reading(recall->call->services.site, &recall->step, recall->request.app,
                           ROLE_SANDBOX, on_gathered, recall);
    else
        recall_end(recall, NULL, err);
}

static void on_events(void *owner, json_object *rows, const struct error *err) {
    struct recall *recall = owner;
    recall->event_rows = json_object_get(rows);
    if (!err)
        ledger_list(recall->call->services.ledger, &recall->step, recall->lineage,
                    &(struct change_search){ recall->request.limit }, on_changes, recall);
    else
        recall_end(recall, NULL, err);
}

static void read_events(void *owner, const struct error *unused) {
    struct recall *recall = owner;
    rows_read_events(recall->call->services.history->store, &recall->step, recall->lineage,
                     recall->request.since, recall->request.limit, on_events, recall);
}

void recall_start(const struct call *call, struct op **slot, const struct recall_request *request) {
    struct recall *recall = xalloc(sizeof *recall);
    *recall = (struct recall){ .call = call,
                               .request = *request,
                               .lineage = xstrdup(request->lineage),
                               .name = xstrdup(request->name) };
    op_begin(&recall->op, slot, recall_free);
    if (json_object_get(request->app))
        history_await(call->services.history, &recall->step, request->app, read_events, recall);
    else
        read_events(recall, NULL);
}
