// The routes /v1/key and /v1/keys.
#include <string.h>

#include "base/timestamp.h"
#include "gateway/activity/search.h"
#include "gateway/api/keyfile_edit.h"
#include "gateway/http/exchange.h"

#define KEY_SHAPE "name scope apps[] approval:boolean created expires"

static json_object *describe_key(const struct key *key) {
    json_object *described = json_new_object();
    json_set_text(described, "name", key->name);
    json_set_text(described, "scope", scope_names[key->scope]);
    json_set(described, "apps", key_patterns(key));
    json_set_bool(described, "approval", key->needs_approval);
    json_set_text(described, "created",
                  key->created ? timestamp_format(key->created, false).text : NULL);
    json_set_text(described, "expires",
                  key->expires ? timestamp_format(key->expires, false).text : NULL);
    return described;
}

static void show_own_key(struct exchange *exchange) {
    auto_json *described = describe_key(exchange->caller.key);
    json_copy_members(exchange->result, described);
    json_set_text(exchange->result, "node", local_apps_node(exchange->services->local_apps));
    exchange_end(exchange, NULL);
}

const struct route route_own_key = {
    "GET",
    "/v1/key",
    .answer = show_own_key,
    .name = "show_key",
    .summary = "The key that asks",
    .shape = KEY_SHAPE " node",
};

static bool is_refused(struct exchange *exchange) {
    static const struct error narrow = { ERR_FORBIDDEN,
                                         "only an admin key for all apps sees and revokes keys; "
                                         "`sidebox key create NAME --scope admin` makes one" };
    return exchange_failed(exchange, key_reaches_all(exchange->caller.key) ? NULL : &narrow);
}

static void on_peers_keys(struct exchange *exchange, json_object *answers) {
    auto_json *by_name = json_new_object();
    json_each (key, json_get(exchange->result, "keys"))
        json_set_shared(by_name, json_get_text(key, "name"), key);
    json_each (answer, answers) {
        json_each (theirs, json_get(answer, "keys")) {
            json_object *ours = json_get(by_name, json_get_text_or(theirs, "name", ""));
            if (ours && strcmp(json_get_text_or(theirs, "last_used", ""),
                               json_get_text_or(ours, "last_used", "")) > 0)
                json_set_shared(ours, "last_used", json_get(theirs, "last_used"));
        }
    }
    exchange_end(exchange, NULL);
}

static void on_last_uses(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    json_each (row, rows)
        if (json_get(row, "time"))
            json_set_text(json_get(exchange->notes, json_get_text(row, "key_digest")), "last_used",
                          timestamp_format(json_get_int(row, "time"), true).text);
    if (!exchange_failed(exchange, err))
        exchange_gather(exchange, on_peers_keys);
}

static void add_keys(struct exchange *exchange, const struct keys *keys, const char *source,
                     json_object *digests) {
    for (size_t i = 0; i < keys->count; i++) {
        json_object *described = describe_key(keys->items[i]);
        json_set_text(described, "source", source);
        json_push(json_get(exchange->result, "keys"), described);
        json_set_shared(exchange->notes, keys->items[i]->digest.hex, described);
        json_push_text(digests, keys->items[i]->digest.hex);
    }
}

static void list_keys(struct exchange *exchange) {
    const struct keyring *keyring = exchange->server->dispatcher->keyring;
    auto_json *digests = json_new_array();
    if (is_refused(exchange))
        return;
    json_set_array(exchange->result, "keys");
    add_keys(exchange, &keyring->from_file, "file", digests);
    add_keys(exchange, &keyring->fixed, "environment", digests);
    activity_last_uses(exchange->services->activity, &exchange->step, digests, on_last_uses,
                       exchange);
}

const struct route route_keys = {
    "GET",
    "/v1/keys",
    .answer = list_keys,
    .name = "list_keys",
    .scope = SCOPE_ADMIN,
    .summary = "Every key, for an admin key that reaches all apps",
    .shape = "keys[]{" KEY_SHAPE " source last_used}" UNREACHABLE_SHAPE,
};

static int revoke_here(const struct exchange *exchange, const char *name, struct error *err) {
    const struct keyring *keyring = exchange->server->dispatcher->keyring;
    auto_keyfile_edit edit = { .lock = -1 };
    for (size_t i = 0; i < keyring->fixed.count; i++)
        if (text_is(keyring->fixed.items[i]->name, name))
            return error_set(
                err, ERR_INVALID,
                "this key is one of the gateway's variables; remove that, and restart the gateway");
    if (keyfile_edit_open(&edit, keyring->path, false, err) == 0 &&
        keyfile_edit_revoke(&edit, name, json_get_bool(exchange->arguments, "keep_jobs"), err) == 0)
        return 0;
    if (err->kind == ERR_NOT_FOUND)
        return -1;
    return error_set(
        err, ERR_UNAVAILABLE,
        "the key was not revoked: %s. Use `sidebox key revoke` where the file can be written",
        err->text);
}

// This gateway comes last, so that a key which revokes itself is still good while the peers are
// asked.
static void on_peers_revoked(struct exchange *exchange, json_object *answers) {
    const char *name = json_get_text(exchange->notes, "target");
    struct error err;
    if (revoke_here(exchange, name, &err) < 0 &&
        (err.kind != ERR_NOT_FOUND || !json_length(answers))) {
        exchange_end(exchange, &err);
        return;
    }
    exchange_audit(exchange, exchange->route->name, NULL, exchange->notes);
    json_set_text(exchange->result, "revoked", name);
    exchange_end(exchange, NULL);
}

static void revoke_key(struct exchange *exchange) {
    static const struct error held = {
        ERR_FORBIDDEN, "a key that needs approval revokes no other; use another admin key"
    };
    auto_free char *name = text_url_unescape(exchange->id);
    struct error err;
    if (is_refused(exchange) ||
        exchange_failed(exchange, exchange->caller.key->needs_approval ? &held
                                  : key_check_name(name, &err) < 0     ? &err
                                                                       : NULL))
        return;
    json_set_text(exchange->notes, "target", name);
    exchange_gather(exchange, on_peers_revoked);
}

const struct route route_revoke = {
    "DELETE",
    "/v1/keys/{id}",
    .answer = revoke_key,
    .name = "revoke_key",
    .scope = SCOPE_ADMIN,
    .summary =
        "Revokes the key of this name, here and at each peer that is not listed as unreachable",
    .arguments =
        ARGUMENTS(ARGUMENT("keep_jobs", ARGUMENT_SWITCH, .help = "Let its background jobs go on.")),
    .shape = "revoked" UNREACHABLE_SHAPE,
};
