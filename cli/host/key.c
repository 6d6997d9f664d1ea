// `sidebox key create`, `list` and `revoke`.
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "api/keyfile.h"
#include "api/problems.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "cli/local_path.h"
#include "cli/run.h"
#include "cli/table.h"
#include "files/replace.h"

struct keys_file {
    const char *path;
    int lock;
    struct keys keys; // in the order of the document's
    json_object *document;
};

static void keys_file_close(struct keys_file *file) {
    descriptor_close(&file->lock);
    keys_free(&file->keys);
    json_object_put(file->document);
}
#define auto_keys_file __attribute__((cleanup(keys_file_close))) struct keys_file

// The file is replaced by each change, so the lock is on its folder.
static int lock_folder(struct keys_file *file, struct error *err) {
    auto_free char *copy = xstrdup(file->path);
    const char *folder = dirname(copy);
    file->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file->lock >= 0 && flock(file->lock, LOCK_EX) == 0)
        return 0;
    return error_set(err, ERR_INVALID,
                     "cannot use the folder %s: %s; make it, or check --keys-file", folder,
                     strerror(errno));
}

static int keys_file_open(struct keys_file *file, const struct config *config, struct error *err) {
    *file = (struct keys_file){ .path = config->gateway.keys_file, .lock = -1 };
    if (!file->path)
        return error_set(err, ERR_INVALID,
                         "name the keys file with --keys-file or SIDEBOX_KEYS_FILE");
    auto_buf text = { 0 };
    if (lock_folder(file, err) < 0 ||
        (file_read(file->path, KEYS_MAX_FILE, &text, err) < 0 && err->kind != ERR_NOT_FOUND))
        return -1;
    if (!text.length)
        file->document = keys_new_document();
    else if (keys_parse(&text, &file->keys, &file->document, err) < 0)
        return error_wrap(err, "%s is damaged, and was left as it is", file->path);
    return 0;
}

static int keys_file_save(const struct keys_file *file, struct error *err) {
    auto_buf text = { 0 };
    buf_format(&text, "%s\n", json_pretty(file->document));
    if (text.length > KEYS_MAX_FILE)
        return error_set(err, ERR_TOO_LARGE, "the keys file would be over 4 MiB; revoke some keys");
    auto_place place = PLACE_NONE;
    struct problem problem;
    // A gateway may read it at any moment.
    struct replacement replacement = {
        { text.data, text.length }, .mode = 0600, .forces_mode = true, .is_atomic = true
    };
    if (local_path_resolve(&place, file->path, "write", &problem) < 0 ||
        replace_file(&place, &replacement, &problem) < 0)
        return problem_as_error(&problem, err);
    return 0;
}

static int describe_key(struct key *key, const struct config *config, struct error *err) {
    int scope;
    if (key_check_name(key->name, err) < 0)
        return -1;
    if (text_is_one_of(key->name, WORDS("env-read", "env-write", "env-operate")))
        return error_set(
            err, ERR_INVALID,
            "the audit log gives that name to a key from the environment; choose another");
    if (!config->scope)
        return error_set(err, ERR_INVALID,
                         "say what the key may do, with --scope read, write or operate");
    if (units_parse_choice(config->scope, scope_names, &scope, err) < 0)
        return error_wrap(err, "--scope");
    key->scope = (enum scope)scope;
    key->apps = config->apps;
    key->created = timestamp_now();
    key->expires =
        config->expires > 0 ? key->created + (int64_t)(config->expires * (double)NANOSECONDS) : 0;
    return 0;
}

static int check_room(const struct keys *keys, const char *name, struct error *err) {
    for (size_t i = 0; i < keys->count; i++)
        if (text_is(keys->items[i]->name, name))
            return error_set(err, ERR_CONFLICT,
                             "there is already a key named %s; choose another name, or revoke it",
                             name);
    if (keys->count >= KEYS_MAX)
        return error_set(err, ERR_TOO_LARGE, "there are already %d keys; revoke some", KEYS_MAX);
    return 0;
}

int run_key_create(const struct config *config, char *const *words, struct error *err) {
    struct key key = { .name = words[0] };
    if (describe_key(&key, config, err) < 0)
        return EXIT_USAGE;
    auto_keys_file file = { 0 };
    if (keys_file_open(&file, config, err) < 0 || check_room(&file.keys, key.name, err) < 0)
        return EXIT_FAILURE;
    auto_free char *secret = keys_create(file.document, &key);
    if (keys_file_save(&file, err) < 0)
        return EXIT_FAILURE;
    puts(secret);
    fflush(stdout);
    const char *url = config->url ? config->url : "";
    fprintf(
        stderr,
        "The key is shown only now. To give it to Claude Code (the manual has other clients):\n\n"
        "  claude mcp add --transport http sidebox %s%smcp --header \"Authorization: Bearer "
        "%s\"\n\n",
        url, text_ends(url, "/") ? "" : "/", secret);
    return 0;
}

static void add_row(struct table *table, const struct key *key) {
    auto_buf apps = { 0 };
    for (size_t i = 0; i < key->apps.count; i++)
        buf_join(&apps, ",", key->apps.items[i]);
    auto_free char *expires =
        xformat("%s%s", key->expires ? timestamp_format(key->expires, false).text : "never",
                key_has_expired(key, timestamp_now()) ? " (expired)" : "");
    table_add_row(table,
                  WORDS(key->name, scope_names[key->scope], apps.length ? apps.data : "*",
                        key->created ? timestamp_format(key->created, false).text : "", expires));
}

int run_key_list(const struct config *config, char *const *words, struct error *err) {
    auto_keys_file file = { 0 };
    if (keys_file_open(&file, config, err) < 0)
        return EXIT_FAILURE;
    if (access(file.path, F_OK) < 0)
        fprintf(stderr, "sidebox: there is no file %s yet\n", file.path);
    if (config->json) {
        json_each (entry, json_get(file.document, "keys"))
            json_object_object_del(entry, "sha256");
        puts(json_pretty(file.document));
        return 0;
    }
    struct table table = { 0 };
    table_add_row(&table, WORDS("NAME", "SCOPE", "APPS", "CREATED", "EXPIRES"));
    for (size_t i = 0; i < file.keys.count; i++)
        add_row(&table, file.keys.items[i]);
    table_print(&table);
    return 0;
}

int run_key_revoke(const struct config *config, char *const *words, struct error *err) {
    auto_keys_file file = { 0 };
    if (keys_file_open(&file, config, err) < 0)
        return EXIT_FAILURE;
    json_object *entries = json_get(file.document, "keys");
    for (size_t i = file.keys.count; i-- > 0;)
        if (text_is(file.keys.items[i]->name, words[0]))
            json_object_array_del_idx(entries, i, 1);
    if (json_length(entries) == file.keys.count) {
        error_format(err, ERR_NOT_FOUND,
                     "there is no key of that name; `sidebox key list` shows the names");
        return EXIT_FAILURE;
    }
    return keys_file_save(&file, err) < 0 ? EXIT_FAILURE : 0;
}
