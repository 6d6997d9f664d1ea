// `sidebox key create`, `list` and `revoke`.
#include <stdio.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "cli/client/client.h"
#include "cli/keys/keeper.h"
#include "cli/run.h"
#include "cli/state.h"
#include "cli/table.h"
#include "gateway/api/new_key.h"

// On the gateway's own host, a key in the environment is there for other commands.
static const struct keeper *choose_keeper(const struct config *config) {
    auto_free char *secret = NULL, *path = state_keys_file(&config->gateway, &(struct error){ 0 });
    bool has_key = settings_read_secret("SIDEBOX_KEY", &secret, &(struct error){ 0 }) < 0 || secret,
         has_file = path && access(path, F_OK) == 0;
    return has_key && !config->gateway.keys_file && (config->has_url_flag || !has_file)
               ? &keeper_gateway
               : &keeper_file;
}

static int read_key(struct key *key, const struct config *config, struct error *err) {
    int scope;
    if (key_check_name(key->name, err) < 0)
        return -1;
    if (!config->scope)
        return error_set(
            err, ERR_INVALID,
            "say what the key may do, with --scope read, write, operate, deploy or admin");
    if (units_parse_choice(config->scope, scope_names, &scope, err) < 0)
        return error_wrap(err, "--scope");
    key->scope = (enum scope)scope;
    key->needs_approval = config->approval;
    key->apps = config->apps;
    key->created = timestamp_now();
    key->expires =
        config->expires > 0 ? key->created + (int64_t)(config->expires * (double)NANOSECONDS) : 0;
    return new_key_check(key, err);
}

static void print_use(const char *url, enum scope scope, const char *secret) {
    if (scope == SCOPE_ADMIN)
        fprintf(stderr, "The key is shown only now. To sign in, open %s and paste it.\n", url);
    else
        fprintf(stderr,
                "The key is shown only now. To give it to Claude Code (the manual has other "
                "clients):\n\n"
                "  claude mcp add --transport http sidebox %s%smcp --header \"Authorization: "
                "Bearer %s\"\n\n",
                url, text_ends(url, "/") ? "" : "/", secret);
}

// Returns the exit code.
static int mention_missed(json_object *result) {
    json_each (node, json_get(result, "unreachable"))
        client_tell("the keys of node %s are as they were: %s", field(node, "node"),
                    field(node, "error"));
    return result && !json_get(result, "unreachable") ? 0 : EXIT_FAILURE;
}

int run_key_create(const struct config *config, char *const *words, struct error *err) {
    struct key key = { .name = words[0] };
    if (read_key(&key, config, err) < 0)
        return EXIT_USAGE;
    auto_json *result = choose_keeper(config)->create(config, &key, err);
    if (!result)
        return EXIT_FAILURE;
    client_print_lines("", field(result, "key"));
    fflush(stdout);
    print_use(config->url ? config->url : "", key.scope, field(result, "key"));
    json_each (warning, json_get(result, "warnings"))
        client_tell("warning: %s", json_object_get_string(warning));
    mention_missed(result);
    return 0;
}

static void add_row(struct table *table, json_object *key) {
    auto_buf apps = { 0 };
    int64_t end = 0;
    json_each (pattern, json_get(key, "apps"))
        buf_join(&apps, ",", json_object_get_string(pattern));
    bool has_expired = timestamp_parse(field(key, "expires"), &end) && end <= timestamp_now();
    auto_free char *expires =
        xformat("%s%s", json_get_text_or(key, "expires", "never"), has_expired ? " (expired)" : "");
    table_add_row(table, WORDS(field(key, "name"), field(key, "scope"),
                               apps.length ? apps.data : "(none)", field(key, "created"), expires,
                               json_get_bool(key, "approval") ? "needed" : "no"));
}

static void print_keys(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("NAME", "SCOPE", "APPS", "CREATED", "EXPIRES", "APPROVAL"));
    json_each (key, json_get(result, "keys"))
        add_row(&table, key);
    table_print(&table);
}

int run_key_list(const struct config *config, char *const *words, struct error *err) {
    auto_json *result = choose_keeper(config)->list(config, err);
    client_print_result(config, result, print_keys);
    return result ? 0 : EXIT_FAILURE;
}

int run_key_revoke(const struct config *config, char *const *words, struct error *err) {
    auto_json *result = choose_keeper(config)->revoke(config, words[0], err);
    return mention_missed(result);
}
