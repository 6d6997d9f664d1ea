#include <stdio.h>
#include <unistd.h>

#include "base/timer.h"
#include "cli/host/engine.h"
#include "cli/keys/keeper.h"
#include "cli/state.h"
#include "docker/containers.h"
#include "gateway/api/keyfile_edit.h"
#include "gateway/api/new_key.h"

enum { LISTING_SECONDS = 3 };

// `path` outlives the edit, and the caller frees it.
static int open_file(const struct config *config, struct keyfile_edit *edit, char **path,
                     struct error *err) {
    if (!(*path = state_keys_file(&config->gateway, err)) ||
        (!config->gateway.keys_file && state_make_folder(&config->gateway, err) < 0))
        return -1;
    return keyfile_edit_open(edit, *path, true, err);
}

struct naming {
    struct outcome outcome;
    struct strings names;
};

// Any container may be an app through --include, which only the daemons know.
static void add_name(void *owner, json_object *container) {
    const char *name = json_as_text(json_at(json_get(container, "Names"), 0));
    if (text_starts(name, "/") && !json_get(json_get(container, "Labels"), LABEL_APP))
        strings_add(&((struct naming *)owner)->names, name + 1);
}

static void on_named(void *owner, const struct docker_reply *reply, const struct error *err) {
    engine_note_outcome(&((struct naming *)owner)->outcome, err);
}

// With no Engine to ask, there are none.
static json_object *find_warnings(const struct config *config, const struct key *key) {
    auto_site site = { 0 };
    struct naming naming = { 0 };
    struct error unseen;
    if (key_reaches_all(key) || engine_open(&site, config, &unseen) < 0)
        return NULL;
    docker_list(site.docker, &naming.outcome.op, LISTING_SECONDS, add_name, on_named, &naming);
    json_object *warnings =
        engine_await(&naming.outcome, &unseen) < 0 ? NULL : new_key_warnings(key, &naming.names);
    strings_free(&naming.names);
    return warnings;
}

static json_object *create(const struct config *config, struct key *key, struct error *err) {
    auto_json *result = json_new_object();
    auto_free char *path = NULL, *secret = key_new_secret(key);
    auto_keyfile_edit edit = { .lock = -1 };
    json_set(result, "warnings", find_warnings(config, key));
    json_set_text(result, "key", secret);
    return open_file(config, &edit, &path, err) < 0 || keyfile_edit_add(&edit, key, err) < 0
               ? NULL
               : TAKE(result);
}

static json_object *list(const struct config *config, struct error *err) {
    auto_free char *path = NULL;
    auto_keyfile_edit edit = { .lock = -1 };
    if (open_file(config, &edit, &path, err) < 0)
        return NULL;
    if (access(path, F_OK) < 0)
        fprintf(stderr, "sidebox: there is no file %s yet\n", path);
    for (size_t i = 0; i < edit.keys.count; i++) {
        json_object *entry = json_at(json_get(edit.document, "keys"), i);
        auto_json *tidy = key_describe(edit.keys.items[i]);
        json_copy_members(entry, tidy);
        json_object_object_del(entry, "sha256");
    }
    return json_object_get(edit.document);
}

static json_object *revoke_key(const struct config *config, const char *name, struct error *err) {
    auto_free char *path = NULL;
    auto_keyfile_edit edit = { .lock = -1 };
    return open_file(config, &edit, &path, err) < 0 ||
                   keyfile_edit_revoke(&edit, name, config->keep_jobs, err) < 0
               ? NULL
               : json_new_object();
}

const struct keeper keeper_file = { create, list, revoke_key };
