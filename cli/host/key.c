// `sidebox key create`, `list` and `revoke`.
#include <stdio.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "cli/run.h"
#include "cli/table.h"
#include "gateway/api/keyfile_edit.h"

static int describe_key(struct key *key, const struct config *config, struct error *err) {
    int scope;
    if (key_check_name(key->name, err) < 0)
        return -1;
    if (text_is_one_of(key->name,
                       WORDS("env-read", "env-write", "env-operate", "env-deploy", "env-admin")))
        return error_set(
            err, ERR_INVALID,
            "the audit log gives that name to a key from the environment; choose another");
    if (!config->scope)
        return error_set(
            err, ERR_INVALID,
            "say what the key may do, with --scope read, write, operate, deploy or admin");
    if (units_parse_choice(config->scope, scope_names, &scope, err) < 0)
        return error_wrap(err, "--scope");
    key->scope = (enum scope)scope;
    if (config->approval && scope == SCOPE_READ)
        return error_set(err, ERR_INVALID,
                         "a read key changes nothing, so it has nothing to be approved; leave "
                         "--approval out, or raise --scope");
    if (scope == SCOPE_DEPLOY && !config->apps.count)
        return error_set(err, ERR_INVALID,
                         "a deploy key replaces containers, so say which with --apps, such as "
                         "'shop-*'; or '*' for all");
    key->needs_approval = config->approval;
    key->apps = config->apps;
    key->created = timestamp_now();
    key->expires =
        config->expires > 0 ? key->created + (int64_t)(config->expires * (double)NANOSECONDS) : 0;
    return 0;
}

int run_key_create(const struct config *config, char *const *words, struct error *err) {
    struct key key = { .name = words[0] };
    if (describe_key(&key, config, err) < 0)
        return EXIT_USAGE;
    auto_keyfile_edit file = { 0 };
    auto_free char *secret = keyfile_edit_open(&file, config->gateway.keys_file, true, err) < 0
                                 ? NULL
                                 : keyfile_edit_add(&file, &key, err);
    if (!secret)
        return EXIT_FAILURE;
    puts(secret);
    fflush(stdout);
    const char *url = config->url ? config->url : "";
    if (key.scope == SCOPE_ADMIN)
        fprintf(stderr, "The key is shown only now. To sign in, open %s and paste it.\n", url);
    else
        fprintf(
            stderr,
            "The key is shown only now. To give it to Claude Code (the manual has other "
            "clients):\n\n"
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
    table_add_row(table, WORDS(key->name, scope_names[key->scope],
                               apps.length       ? apps.data
                               : key->has_no_app ? "(none)"
                                                 : "*",
                               key->created ? timestamp_format(key->created, false).text : "",
                               expires, key->needs_approval ? "needed" : "no"));
}

int run_key_list(const struct config *config, char *const *words, struct error *err) {
    auto_keyfile_edit file = { 0 };
    if (keyfile_edit_open(&file, config->gateway.keys_file, true, err) < 0)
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
    table_add_row(&table, WORDS("NAME", "SCOPE", "APPS", "CREATED", "EXPIRES", "APPROVAL"));
    for (size_t i = 0; i < file.keys.count; i++)
        add_row(&table, file.keys.items[i]);
    table_print(&table);
    return 0;
}

int run_key_revoke(const struct config *config, char *const *words, struct error *err) {
    auto_keyfile_edit file = { 0 };
    bool has_failed = keyfile_edit_open(&file, config->gateway.keys_file, true, err) < 0 ||
                      keyfile_edit_revoke(&file, words[0], config->keep_jobs, err) < 0;
    return has_failed ? EXIT_FAILURE : 0;
}
