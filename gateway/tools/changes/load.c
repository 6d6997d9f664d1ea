#include "gateway/tools/changes/load.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/turns.h"
#include "gateway/tools/changes/access.h"
#include "gateway/tools/observe.h"
#include "reconcile/gather.h"

// A manifest can take megabytes.
static struct turns loads_of_keys = { .width = 2 };

static char *tidy_id(json_object *arguments) {
    return text_lower(text_tidy(json_get_text_or(arguments, "change_id", "")));
}

bool load_points_to(json_object *arguments, const struct app_entry *entry, enum role *role) {
    auto_free char *id = tidy_id(arguments);
    *role = ROLE_SANDBOX;
    return change_id_is_of(id, entry->lineage);
}

int load_check(json_object *arguments, struct error *err) {
    auto_free char *id = tidy_id(arguments);
    if (!json_get(arguments, "change_id"))
        return 0;
    json_set_text(arguments, "change_id", id);
    return text_is_hex(id, CHANGE_ID_LENGTH) ? 0
                                             : error_set(err, ERR_INVALID,
                                                         "change_id must be a change's `id`, of 16 "
                                                         "hex digits; sandbox_changes lists them");
}

void loaded_clear(void *state) {
    struct loaded *loaded = state;
    op_cancel(&loaded->turn);
    json_object_put(loaded->change.row);
    json_object_put(loaded->app);
    blueprint_drop(loaded->blueprint);
    manifest_free(&loaded->manifest);
}

static void on_row(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    struct loaded *loaded = call->state;
    if (call_failed(call, err))
        return;
    loaded->change = change_of(json_object_get(json_at(rows, 0)));
    if (!loaded->change.row ||
        !change_may_see(&loaded->change, loaded->blueprint, call->caller->key->scope)) {
        call_refuse(call, ERR_NOT_FOUND,
                    "%s has no change %s that this key can see. It may be too old; sandbox_changes "
                    "lists those that are kept",
                    call->app->name, json_get_text(call->arguments, "change_id"));
        return;
    }
    manifest_read(&loaded->manifest, store_bytes(loaded->change.row, "manifest"));
    json_object_object_del(loaded->change.row, "manifest");
    loaded->done(call);
}

static void on_turn(void *owner) {
    struct call *call = owner;
    struct change_key key =
        change_key_of(call->app->lineage, json_get_text(call->arguments, "change_id"));
    ledger_load(call->services.ledger, &call->step, &key, on_row, call);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    struct loaded *loaded = call->state;
    loaded->blueprint = blueprint_keep(blueprint);
    if (err)
        call_refuse(call, ERR_UNAVAILABLE, "it is not known what may be read: %s", err->text);
    else
        turns_wait(&loads_of_keys, call->caller->key->digest.hex, &loaded->turn, on_turn, call);
}

static void on_app(struct call *call, json_object *app) {
    ((struct loaded *)call->state)->app = json_object_get(app);
    gather_for_reading(call->services.site, &call->step, app, ROLE_SANDBOX, on_gathered, call);
}

void load_start(struct call *call, void (*done)(struct call *call)) {
    ((struct loaded *)call->state)->done = done;
    inspect_start(call, on_app);
}
