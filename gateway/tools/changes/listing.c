#include "gateway/tools/changes/listing.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "docker/containers.h"
#include "docker/inspect.h"
#include "gateway/ledger/collect.h"
#include "gateway/tools/changes/access.h"
#include "gateway/tools/recording.h"
#include "gateway/tools/since.h"
#include "reconcile/gather.h"

enum { USUAL_LIMIT = 20, COLLECT_SECONDS = 5 };

struct listing {
    struct op op;
    struct call *call;
    struct op *step, *deadline;
    struct session *session;
    struct app_entry *entry;
    json_object *rows, *app;
    inner_done *done;
    void *owner;
};

static void listing_free(struct op *op) {
    struct listing *listing = CONTAINER_OF(op, struct listing, op);
    op_cancel(&listing->step);
    op_cancel(&listing->deadline);
    session_release(listing->session);
    entry_free(listing->entry);
    json_object_put(listing->rows);
    json_object_put(listing->app);
    free(listing);
}

int64_t listing_limit(const struct call *call) {
    return json_get(call->arguments, "limit") ? json_get_int(call->arguments, "limit")
                                              : USUAL_LIMIT;
}

json_object *listing_describe(const struct change *change, json_object *app,
                              const struct masker *masker) {
    json_object *described = json_new_object();
    struct change as_now = *change;
    as_now.why_not = change->why_not ? change->why_not : change_why_gone(change, container_id(app));
    recording_describe(described, &as_now, "why_not");
    json_set_text(described, "app", container_name(app));
    json_set_text(described, "time", timestamp_format(change->time, true).text);
    json_copy_members(described, change->label);
    for (const char *const *name = WORDS("command", "path", "reason"); *name; name++) {
        const char *text = json_get_text(described, *name);
        auto_free char *masked =
            text ? (text_is(*name, "command") ? mask_script : mask_log)(masker, text) : NULL;
        json_set_text(described, *name, masked);
    }
    json_set_shared(described, "differences", json_get(change->setup, "differences"));
    json_set_shared(described, "left_behind", json_get(change->setup, "left_behind"));
    json_set_bool(described, "undone", change->is_undone);
    json_set_bool(described, "app_started_since", container_time(app, "StartedAt") > change->time);
    return described;
}

static void listing_end(struct listing *listing, const struct blueprint *blueprint,
                        const struct error *err) {
    auto_json *result = json_new_object();
    json_object *changes = json_set_array(result, "changes");
    auto_masker masker = { 0 };
    masker_learn(&masker, listing->app);
    json_each (row, listing->rows) {
        struct change change = change_of(row);
        if (change_may_see(&change, blueprint, listing->call->caller->key->scope))
            json_push(changes, listing_describe(&change, listing->app, &masker));
    }
    op_end(&listing->op);
    listing->done(listing->owner, err ? NULL : result, err);
    op_free(&listing->op);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    listing_end(owner, blueprint, refused ? NULL : err);
}

static void on_app(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct listing *listing = owner;
    listing->app = json_object_get(reply->json);
    if (err || !key_reaches(listing->call->caller->key, container_name(listing->app)))
        listing_end(listing, NULL, err && err->kind != ERR_NOT_FOUND ? err : NULL);
    else
        gather_for_reading(listing->call->services.site, &listing->step, listing->app, ROLE_SANDBOX,
                           on_gathered, listing);
}

static void on_rows(void *owner, json_object *rows, const struct error *err) {
    struct listing *listing = owner;
    listing->rows = json_object_get(rows);
    if (json_length(rows))
        docker_inspect(listing->call->services.site->docker, &listing->step, listing->entry->id,
                       on_app, listing);
    else
        listing_end(listing, NULL, err);
}

static void read_rows(void *owner) {
    struct listing *listing = owner;
    json_object *arguments = listing->call->arguments;
    op_cancel(&listing->deadline);
    ledger_list(listing->call->services.ledger, &listing->step, listing->entry->lineage,
                &(struct change_search){ listing_limit(listing->call), NULL,
                                         json_get_text(arguments, "key"),
                                         since_read(arguments, timestamp_now()),
                                         since_read_until(arguments, timestamp_now()) },
                on_rows, listing);
}

static void on_collected(void *owner, const struct error *unused) {
    read_rows(owner);
}

static void on_ready(void *owner, const struct error *err) {
    struct listing *listing = owner;
    if (err)
        read_rows(listing);
    else
        collect_spool(listing->session, &listing->step, on_collected, listing);
}

void listing_start(struct call *call, const struct app_entry *entry, struct op **slot,
                   bool collects, inner_done *done, void *owner) {
    struct listing *listing = xalloc(sizeof *listing);
    *listing =
        (struct listing){ .call = call, .entry = entry_copy(entry), .done = done, .owner = owner };
    op_begin(&listing->op, slot, listing_free);
    timer_start(&listing->deadline, collects ? COLLECT_SECONDS : 0, read_rows, listing);
    if (!collects)
        return;
    listing->session = session_use(call->services.sessions, entry->id, ROLE_SANDBOX);
    prepare_start(
        listing->session, &listing->step,
        &(struct prepare_request){ .is_optional = true, .done = on_ready, .owner = listing });
}
