#include "gateway/auth/keyring.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/timestamp.h"
#include "base/units.h"

static int add_fixed(struct keyring *keyring, const char *variable, const char *name,
                     enum scope scope, struct error *err) {
    auto_free char *secret = NULL;
    if (settings_read_secret(variable, &secret, err) < 0)
        return -1;
    if (!secret)
        return 0;
    if (strings_have(&keyring->secrets, secret))
        return error_set(err, ERR_INVALID,
                         "%s and another key in the environment are the same; make them differ",
                         variable);
    if (strlen(secret) < 16)
        log_warn("this key is short enough to guess; use 32 random characters", "variable",
                 variable);
    struct key *key = keys_add(&keyring->fixed, name);
    key->scope = scope;
    key->digest = crypto_sha256(secret, strlen(secret));
    strings_add(&keyring->secrets, secret);
    return 0;
}

static bool has_changed(struct keyring *keyring) {
    struct stat now = { 0 };
    stat(keyring->path, &now);
    const struct stat *before = &keyring->file_read;
    bool same = now.st_ino == before->st_ino && now.st_size == before->st_size &&
                now.st_ctim.tv_sec == before->st_ctim.tv_sec &&
                now.st_ctim.tv_nsec == before->st_ctim.tv_nsec;
    keyring->file_read = now;
    return !same;
}

static struct key *find_in(const struct keys *keys, const struct digest *digest) {
    for (size_t i = 0; i < keys->count; i++)
        if (crypto_same_digest(&keys->items[i]->digest, digest))
            return keys->items[i];
    return NULL;
}

// Lends how a key has gained, or NULL.
static const char *find_widening(const struct key *before, const struct key *now) {
    if (!key_reaches_all(before) && key_reaches_all(now))
        return "it now reaches every app";
    for (size_t i = 0; !key_reaches_all(before) && i < now->apps.count; i++)
        if (!strings_have(&before->apps, now->apps.items[i]))
            return "it has a new pattern of apps";
    if (before->needs_approval && !now->needs_approval)
        return "it no longer needs approval";
    if (now->scope > before->scope)
        return "it has a higher scope";
    return before->expires && (!now->expires || now->expires > before->expires) ? "it expires later"
                                                                                : NULL;
}

static void remember_ended(struct keyring *keyring, const struct key *key) {
    if (json_object_object_length(keyring->ended) == KEYS_MAX)
        json_object_object_del(keyring->ended, json_member_key(json_first_member(keyring->ended)));
    json_set_text(keyring->ended, key->digest.hex, key->name);
}

static void note_changes(struct keyring *keyring, const struct keys *loaded) {
    for (size_t i = 0; i < keyring->from_file.count; i++) {
        const struct key *before = keyring->from_file.items[i],
                         *now = find_in(loaded, &before->digest);
        const char *widening = now ? find_widening(before, now) : NULL;
        if (widening)
            log_warn("a key was widened", "key", now->name, "reason", widening);
        if (!now)
            remember_ended(keyring, before);
        if (!now && keyring->revoked)
            keyring->revoked(keyring, before);
    }
}

// A file that is gone holds no keys. One that is empty may be in the middle of being saved.
static int load(struct keyring *keyring, struct error *err) {
    auto_buf text = { 0 };
    auto_keys keys = { 0 };
    if (file_read(keyring->path, KEYS_MAX_FILE, &text, err) < 0) {
        // This may pass, and a revocation must not wait for the file's next change.
        keyring->is_unread = err->kind == ERR_UNAVAILABLE;
        if (err->kind != ERR_NOT_FOUND)
            return -1;
    } else if ((text.length || keyring->from_file.count) &&
               keys_parse(&text, &keys, NULL, err) < 0) {
        return error_wrap(err, "%s", keyring->path);
    }
    note_changes(keyring, &keys);
    keys_free(&keyring->from_file);
    keyring->from_file = keys;
    keys = (struct keys){ 0 };
    return 0;
}

static void refresh(struct keyring *keyring) {
    struct error err;
    bool is_news = has_changed(keyring);
    if (!is_news && !keyring->is_unread)
        return;
    keyring->is_unread = false;
    if (load(keyring, &err) == 0)
        log_info("keys reloaded", "keys",
                 units_format_count((int64_t)keyring->from_file.count).text);
    else if (is_news)
        log_error("the keys file is damaged; the last good keys stay in force", "error", err.text);
}

int keyring_open(struct keyring *keyring, const char *path, struct error *err) {
    *keyring = (struct keyring){ .path = path, .ended = json_new_object() };
    if (add_fixed(keyring, "SIDEBOX_READ_KEY", "env-read", SCOPE_READ, err) < 0 ||
        add_fixed(keyring, "SIDEBOX_WRITE_KEY", "env-write", SCOPE_WRITE, err) < 0 ||
        add_fixed(keyring, "SIDEBOX_OPERATE_KEY", "env-operate", SCOPE_OPERATE, err) < 0 ||
        add_fixed(keyring, "SIDEBOX_DEPLOY_KEY", "env-deploy", SCOPE_DEPLOY, err) < 0 ||
        add_fixed(keyring, "SIDEBOX_ADMIN_KEY", "env-admin", SCOPE_ADMIN, err) < 0)
        return -1;
    has_changed(keyring);
    if (load(keyring, err) < 0)
        return -1;
    if (!keyring->fixed.count && !keyring->from_file.count)
        log_warn("there is no key yet; make one with `sidebox key create NAME --scope write`",
                 "file", path);
    return 0;
}

void keyring_close(struct keyring *keyring) {
    json_object_put(keyring->ended);
    keys_free(&keyring->fixed);
    keys_free(&keyring->from_file);
    strings_free(&keyring->secrets);
}

static struct key *find(struct keyring *keyring, const struct digest *digest) {
    refresh(keyring);
    struct key *key = find_in(&keyring->fixed, digest);
    return key ? key : find_in(&keyring->from_file, digest);
}

struct key *keyring_check(struct keyring *keyring, const char *secret, struct error *err) {
    struct digest digest = crypto_sha256(secret, strlen(secret));
    struct key *key = find(keyring, &digest);
    if (key && !key_has_expired(key, timestamp_now()))
        return key;
    error_format(err, ERR_UNAUTHORIZED,
                 "the key %s. The operator makes one with `sidebox key create`",
                 key ? "has expired" : "is not known, or was revoked");
    return NULL;
}

const char *keyring_name_ended(struct keyring *keyring, const char *secret) {
    struct digest digest = crypto_sha256(secret, strlen(secret));
    const struct key *expired = find_in(&keyring->from_file, &digest);
    return expired ? expired->name : json_get_text(keyring->ended, digest.hex);
}

struct key *keyring_find(struct keyring *keyring, const char *digest) {
    struct digest wanted = { 0 };
    snprintf(wanted.hex, sizeof wanted.hex, "%s", digest);
    struct key *key = find(keyring, &wanted);
    return key && !key_has_expired(key, timestamp_now()) ? key : NULL;
}

bool keyring_spares_jobs(const struct keyring *keyring, const char *digest) {
    return strings_have(&keyring->from_file.kept_jobs, digest);
}

struct key *keyring_current(struct keyring *keyring, const struct key *key) {
    return keyring_find(keyring, key->digest.hex);
}

bool keyring_is_empty(struct keyring *keyring) {
    refresh(keyring);
    return !keyring->fixed.count && !keyring->from_file.count;
}
