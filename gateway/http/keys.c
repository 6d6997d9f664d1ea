// The routes /v1/key and /v1/keys.
#include <string.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/activity/search.h"
#include "gateway/api/keyfile_edit.h"
#include "gateway/api/new_key.h"
#include "gateway/api/routes.h"
#include "gateway/http/exchange.h"

#define KEY_SHAPE "name scope apps[] approval:boolean created expires"

static void show_own_key(struct exchange *exchange) {
    auto_json *described = key_describe(exchange->caller.key);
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
        json_object *described = key_describe(keys->items[i]);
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
    ROUTE_KEYS,
    .answer = list_keys,
    .name = "list_keys",
    .scope = SCOPE_ADMIN,
    .summary = "Every key, for an admin key that reaches all apps",
    .shape = "keys[]{" KEY_SHAPE " source last_used}" UNREACHABLE_SHAPE,
};

// What is left out is as its maker has it. Free the key's `apps` either way.
static int read_new_key(const struct exchange *exchange, struct key *key, struct error *err) {
    json_object *arguments = exchange->arguments;
    const struct key *maker = exchange->caller.key;
    const char *expires = json_get_text(arguments, "expires");
    double seconds;
    int scope;
    *key = (struct key){ .name = (char *)json_get_text(arguments, "name"),
                         .needs_approval = json_get_bool(arguments, "approval"),
                         .created = timestamp_now(),
                         .expires = maker->expires };
    json_each (pattern, json_get(arguments, "apps"))
        strings_split(&key->apps, json_as_text(pattern));
    if (json_get(arguments, "apps") && !key->apps.count)
        return error_set(err, ERR_INVALID,
                         "`apps` is empty; name a pattern such as 'shop-*', or leave it out");
    if (units_parse_choice(json_get_text(arguments, "scope"), scope_names, &scope, err) < 0)
        return -1;
    key->scope = (enum scope)scope;
    if (expires && !timestamp_parse(expires, &key->expires)) {
        if (text_is_made_of(expires, TEXT_DIGITS ".") ||
            units_parse_duration(expires, &seconds, err) < 0)
            return error_set(err, ERR_INVALID,
                             "`expires` must be a duration with its unit such as 30d, or a time");
        key->expires = key->created + (int64_t)(seconds * (double)NANOSECONDS);
    }
    if (expires && key->expires <= key->created)
        return error_set(err, ERR_INVALID, "`expires` is in the past");
    if (new_key_check(key, err) < 0)
        return -1;
    for (size_t i = 0; !json_get(arguments, "apps") && i < maker->apps.count; i++)
        strings_add(&key->apps, maker->apps.items[i]);
    key->has_no_app = !key->apps.count && maker->has_no_app;
    return new_key_check_maker(key, maker, err);
}

// A peer is given the digest, so that the secret is in one answer alone.
static int create_here(struct exchange *exchange, struct key *key, struct error *err) {
    const char *digest = json_get_text(exchange->arguments, "sha256");
    auto_free char *secret = digest ? NULL : key_new_secret(key);
    auto_keyfile_edit edit = { .lock = -1 };
    if (digest && !(exchange->caller.is_proxied && text_is_hex(digest, sizeof key->digest.hex - 1)))
        return error_set(err, ERR_INVALID, "sha256 is for peers; leave it out");
    if (digest)
        memcpy(key->digest.hex, digest, sizeof key->digest.hex);
    if (keyfile_edit_open(&edit, exchange->server->dispatcher->keyring->path, false, err) < 0 ||
        keyfile_edit_add(&edit, key, err) < 0)
        return error_wrap(err, "the key was not made");
    auto_json *described = key_describe(key);
    json_copy_members(exchange->result, described);
    json_set_text(exchange->result, "key", secret);
    return 0;
}

static void add_names(struct strings *names, json_object *apps) {
    json_each (app, apps)
        strings_add(names, entry_of(app).name);
}

static void on_peers_created(struct exchange *exchange, json_object *answers) {
    auto_json *own = local_apps_entries_for(exchange->services->local_apps, exchange->caller.key);
    auto_strings names = { 0 };
    auto_strings patterns = { 0 };
    add_names(&names, own);
    if (exchange->caller.is_proxied)
        json_set_shared(exchange->result, "seen", own);
    json_each (answer, answers)
        add_names(&names, json_get(answer, "seen"));
    json_each (pattern, json_get(exchange->result, "apps"))
        strings_add(&patterns, json_as_text(pattern));
    json_set(exchange->result, "warnings",
             new_key_warnings(&(struct key){ .apps = patterns }, &names));
    exchange_end(exchange, NULL);
}

static void create_key(struct exchange *exchange) {
    static const struct error held = {
        ERR_FORBIDDEN, "a key that needs approval makes no other; use another admin key"
    };
    struct key key;
    struct error err;
    if (exchange_failed(exchange, exchange->caller.key->needs_approval ? &held : NULL))
        return;
    bool has_failed =
        read_new_key(exchange, &key, &err) < 0 || create_here(exchange, &key, &err) < 0;
    strings_free(&key.apps);
    if (exchange_failed(exchange, has_failed ? &err : NULL))
        return;
    json_set_text(exchange->notes, "target", key.name);
    for (const char *const *name = WORDS("scope", "apps", "expires"); *name; name++)
        json_set_shared(exchange->notes, *name, json_get(exchange->result, *name));
    exchange_audit(exchange, exchange->route->name, NULL, exchange->notes);
    json_set_text(exchange->arguments, "sha256", key.digest.hex);
    exchange_gather(exchange, on_peers_created);
}

const struct route route_create_key = {
    "POST",
    ROUTE_KEYS,
    .answer = create_key,
    .name = "create_key",
    .scope = SCOPE_ADMIN,
    .summary = "Makes a key that is no wider than the caller's, here and at each peer that is not "
               "listed as unreachable. Its secret, `key`, is shown only this once",
    .arguments = ARGUMENTS(
        ARGUMENT("name", ARGUMENT_TEXT, "For the audit log.", .required = true),
        ARGUMENT("scope", ARGUMENT_TEXT, "What it may do.", .choices = scope_names,
                 .required = true),
        ARGUMENT("apps", ARGUMENT_LIST,
                 .help = "Patterns of container names. Default: the caller's.",
                 .keeps_empty = true),
        ARGUMENT("approval", ARGUMENT_SWITCH, .help = "Its changing calls wait for an admin."),
        ARGUMENT("expires", ARGUMENT_TEXT,
                 .help = "A duration such as 30d, or a time. Default: when the caller's key does."),
        ARGUMENT("sha256", ARGUMENT_TEXT, .help = "For peers.")),
    .shape = KEY_SHAPE " key warnings[]" UNREACHABLE_SHAPE " ...",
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
    ROUTE_KEYS "/{id}",
    .answer = revoke_key,
    .name = "revoke_key",
    .scope = SCOPE_ADMIN,
    .summary =
        "Revokes the key of this name, here and at each peer that is not listed as unreachable",
    .arguments =
        ARGUMENTS(ARGUMENT("keep_jobs", ARGUMENT_SWITCH, .help = "Let its background jobs go on.")),
    .shape = "revoked" UNREACHABLE_SHAPE,
};
