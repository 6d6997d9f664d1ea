#include "gateway/api/keyfile.h"

#include <string.h>

#include "base/clone_name.h"
#include "base/timestamp.h"
#include "base/units.h"

enum { FIRST_VERSION = 1, VERSION = 2 };

const char *const scope_names[] = { "read", "write", "operate", "deploy", "admin", NULL };

struct key *keys_add(struct keys *keys, const char *name) {
    struct key *key = xalloc(sizeof *key);
    *key = (struct key){ .references = 1, .name = xstrdup(name) };
    keys->items = must(reallocarray(keys->items, keys->count + 1, sizeof(struct key *)));
    return keys->items[keys->count++] = key;
}

void keys_free(struct keys *keys) {
    strings_free(&keys->kept_jobs);
    for (size_t i = 0; i < keys->count; i++)
        key_drop(keys->items[i]);
    free(keys->items);
    *keys = (struct keys){ 0 };
}

struct key *key_keep(struct key *key) {
    key->references++;
    return key;
}

void key_drop(struct key *key) {
    if (!key || --key->references)
        return;
    free(key->name);
    strings_free(&key->apps);
    free(key);
}

bool key_reaches(const struct key *key, const char *container_name) {
    const char *clone = clone_id_of(container_name);
    auto_free char *original = clone ? clone_original_name(container_name) : NULL;
    if (clone && key->scope < SCOPE_ADMIN && !clone_id_is_by(clone, key->digest.hex))
        return false;
    return key->apps.count ? strings_match(&key->apps, clone ? original : container_name)
                           : !key->has_no_app;
}

bool key_reaches_all(const struct key *key) {
    return key->apps.count ? strings_have(&key->apps, "*") : !key->has_no_app;
}

json_object *key_patterns(const struct key *key) {
    json_object *patterns = json_new_array();
    for (size_t i = 0; i < key->apps.count; i++)
        json_push_text(patterns, key->apps.items[i]);
    if (!key->apps.count && !key->has_no_app)
        json_push_text(patterns, "*");
    return patterns;
}

bool key_has_expired(const struct key *key, int64_t now) {
    return key->expires && now >= key->expires;
}

int key_check_name(const char *name, struct error *err) {
    if (text_is_made_of(name, TEXT_ALNUM "._-@") && strlen(name) <= 64)
        return 0;
    return error_set(err, ERR_INVALID,
                     "a key's name is 1 to 64 letters, digits, dots, dashes, '_' or '@'");
}

static char *tidy_field(json_object *entry, const char *field) {
    return text_tidy(json_get_text_or(entry, field, ""));
}

// A mistake here must never widen a key, so anything but a list of patterns is an error.
static int read_apps(json_object *apps, struct key *key, struct error *err) {
    json_each (item, apps) {
        size_t before = key->apps.count;
        strings_split(&key->apps, json_as_text(item) ? json_as_text(item) : "");
        if (key->apps.count == before)
            return error_set(err, ERR_INVALID,
                             "apps holds an item that is not a pattern such as \"shop-*\"");
    }
    if (apps && !json_is_array(apps))
        return error_set(err, ERR_INVALID, "apps must be a list such as [\"shop-*\"]");
    return 0;
}

static int check_fields(json_object *entry, struct error *err) {
    json_each_member (member, entry) {
        auto_free char *typed = text_lower(text_tidy(json_member_key(member)));
        const char *meant = text_nearest(typed, WORDS("apps", "expires", "approval"));
        if (meant && !text_is(json_member_key(member), meant) &&
            !json_object_object_get_ex(entry, meant, NULL))
            return error_set(err, ERR_INVALID, "'%.40s' would be ignored; did you mean %s?",
                             json_member_key(member), meant);
    }
    return 0;
}

static int read_approval(json_object *value, struct key *key, struct error *err) {
    auto_free char *text = text_tidy(value ? json_object_get_string(value) : "false");
    return units_parse_switch(text, &key->needs_approval, err) < 0 ? error_wrap(err, "approval")
                                                                   : 0;
}

static int read_key(json_object *entry, struct key *key, struct error *err) {
    auto_free char *scope = tidy_field(entry, "scope");
    auto_free char *sha256 = text_lower(tidy_field(entry, "sha256"));
    auto_free char *expires = tidy_field(entry, "expires");
    int chosen;
    if (key_check_name(key->name, err) < 0 || check_fields(entry, err) < 0 ||
        read_apps(json_get(entry, "apps"), key, err) < 0 ||
        read_approval(json_get(entry, "approval"), key, err) < 0)
        return -1;
    if (units_parse_choice(scope, scope_names, &chosen, err) < 0)
        return error_wrap(err, "scope");
    key->scope = (enum scope)chosen;
    if (!text_is_hex(sha256, 64))
        return error_set(err, ERR_INVALID, "sha256 must be 64 hex digits");
    memcpy(key->digest.hex, sha256, sizeof key->digest.hex);
    timestamp_parse(json_get_text(entry, "created"), &key->created);
    if (!json_get(entry, "expires") || (json_get_text(entry, "expires") && !*expires))
        return 0;
    if (!timestamp_parse(expires, &key->expires))
        return error_set(err, ERR_INVALID,
                         "expires must be null or a time such as 2030-01-31T12:00:00Z");
    key->expires = MAX(key->expires, 1);
    return 0;
}

static int read_keys(json_object *document, struct keys *keys, struct error *err) {
    json_object *entries = json_get(document, "keys");
    int64_t version = json_get_int(document, "version");
    if (version > VERSION)
        return error_set(err, ERR_INVALID, "it was written by a newer sidebox; upgrade this one");
    if (version < FIRST_VERSION || !json_is_array(entries))
        return error_set(err, ERR_INVALID, "it should look like {\"version\":2,\"keys\":[...]}");
    if (json_length(entries) > KEYS_MAX)
        return error_set(err, ERR_TOO_LARGE, "it has more than %d keys; revoke some", KEYS_MAX);
    json_each (entry, entries) {
        auto_free char *name = tidy_field(entry, "name");
        struct key *key = keys_add(keys, name);
        if (read_key(entry, key, err) < 0)
            return error_wrap(err, "key number %zu", keys->count);
        key->has_no_app = version > FIRST_VERSION && !key->apps.count;
        if (version == FIRST_VERSION && !key->apps.count)
            json_set(entry, "apps", key_patterns(key));
    }
    json_each (digest, json_get(document, "kept_jobs"))
        strings_add(&keys->kept_jobs, json_as_text(digest) ? json_as_text(digest) : "");
    json_set_int(document, "version", VERSION);
    return 0;
}

int keys_parse(const struct buf *text, struct keys *keys, json_object **document,
               struct error *err) {
    auto_json *parsed = NULL;
    if (json_parse(text->data, text->length, (size_t)100 * KEYS_MAX, &parsed, err) < 0 ||
        read_keys(parsed, keys, err) < 0)
        return -1;
    if (document)
        *document = TAKE(parsed);
    return 0;
}

json_object *key_describe(const struct key *key) {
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

json_object *keys_new_document(void) {
    json_object *document = json_new_object();
    json_set_int(document, "version", VERSION);
    json_set_array(document, "keys");
    return document;
}

char *key_new_secret(struct key *key) {
    char random[65];
    crypto_random_hex(random, sizeof random);
    char *secret = xformat(KEY_PREFIX "%s", random);
    key->digest = crypto_sha256(secret, strlen(secret));
    return secret;
}

void keys_write(json_object *document, const struct key *like) {
    json_object *entry = json_push_object(json_get(document, "keys"));
    json_set_text(entry, "name", like->name);
    json_set_text(entry, "scope", scope_names[like->scope]);
    json_set(entry, "apps", key_patterns(like));
    if (like->needs_approval)
        json_set_bool(entry, "approval", true);
    json_set_text(entry, "sha256", like->digest.hex);
    json_set_text(entry, "created", timestamp_format(like->created, false).text);
    json_set(entry, "expires", NULL);
    json_set_text(entry, "expires",
                  like->expires ? timestamp_format(like->expires, true).text : NULL);
}
