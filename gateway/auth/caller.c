#include "gateway/auth/caller.h"
#include "base/units.h"
#include <stdio.h>

void caller_copy(struct caller *copy, const struct caller *caller) {
    *copy = *caller;
    copy->key = key_keep(caller->key);
    copy->secret = xstrdup(caller->secret);
}

void caller_free(struct caller *caller) {
    key_drop(caller->key);
    free(caller->secret);
}

void caller_store(const struct caller *caller, json_object *stored) {
    json_set_text(stored, "key", caller->key->name);
    json_set_text(stored, "key_digest", caller->key->digest.hex);
    json_set_text(stored, "scope", scope_names[caller->key->scope]);
    json_set(stored, "apps", key_patterns(caller->key));
    json_set_text(stored, "peer", caller->peer);
    json_set_text(stored, "via", caller->via);
}

struct caller caller_restore(json_object *stored) {
    auto_keys keys = { 0 };
    struct key *key = key_keep(keys_add(&keys, json_get_text_or(stored, "key", "")));
    struct caller caller = { key, .via = json_get_text(stored, "via") };
    int scope = SCOPE_READ;
    units_parse_choice(json_get_text_or(stored, "scope", ""), scope_names, &scope,
                       &(struct error){ 0 });
    key->scope = (enum scope)scope;
    json_each (pattern, json_get(stored, "apps"))
        strings_add(&key->apps, json_as_text(pattern));
    key->has_no_app = !key->apps.count;
    snprintf(key->digest.hex, sizeof key->digest.hex, "%s",
             json_get_text_or(stored, "key_digest", ""));
    snprintf(caller.peer, sizeof caller.peer, "%s", json_get_text_or(stored, "peer", ""));
    return caller;
}
