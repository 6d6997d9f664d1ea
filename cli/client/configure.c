#include "cli/client/configure.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "cli/client/diff.h"
#include "cli/client/procedure.h"
#include "cli/run.h"

static void print_plan(json_object *result) {
    bool is_several = json_length(json_get(result, "apps")) > 1;
    json_each (item, json_get(result, "differences")) {
        auto_free char *line =
            xformat("%s%s%s: %s -> %s", is_several ? field(item, "app") : "", is_several ? " " : "",
                    field(item, "field"), json_get_text_or(item, "from", "(none)"),
                    json_get_text_or(item, "to", "(none)"));
        client_print_lines("", text_make_printable(line));
    }
    if (!json_get_bool(result, "rolled_back"))
        diff_print(field(result, "patch"));
    json_each (path, json_get(result, "left_behind"))
        client_print_lines("Left behind in the old container: ", json_as_text(path));
}

void configure_print(json_object *result) {
    const char *id = json_get_text(json_get(result, "change"), "id");
    print_plan(result);
    if (json_get(result, "rehearsal"))
        procedure_print_outcome(json_get(result, "rehearsal"), false);
    if (json_get(result, "state"))
        procedure_print_outcome(result, false);
    if (!json_get_bool(result, "rolled_back"))
        client_print_lines("The data as it was before is snapshot ",
                           json_get_text(result, "snapshot_id"));
    if (json_get_bool(result, "dry_run"))
        client_print_lines("It would not be saved, since ", json_get_text(result, "reason"));
    auto_free char *line = json_get_bool(result, "dry_run") ? xstrdup("Nothing was changed.")
                           : id
                               ? xformat("%s. `sidebox undo %s` takes it back.",
                                         json_get_bool(result, "saved") ? "Saved" : "Not saved", id)
                               : NULL;
    client_print_advice("", json_get_text(result, "note"));
    client_print_lines("", line);
}

bool configure_has_worked(json_object *result) {
    return result && (!json_get(result, "ready") || json_get_bool(result, "ready"));
}

static int call_tool(const struct config *config, json_object *arguments, struct error *err) {
    json_set_text(arguments, "check", config->check);
    if (config->wait > 0)
        json_set_number(arguments, "wait_seconds", config->wait);
    json_set_bool(arguments, "dry_run", config->controller.dry_run);
    json_set_text(arguments, "snapshot", config->setup.snapshot);
    json_set_bool(arguments, "rehearse", config->setup.rehearse);
    client_set_list(arguments, "skip", &config->skip);
    json_set_bool(arguments, "save", !config->setup.no_save);
    json_set_bool(arguments, "irreversible", config->irreversible);
    json_set_text(arguments, "reason", config->reason);
    auto_json *result = procedure_fetch_result(config, "sandbox_configure_app", arguments, err);
    client_print_result(config, result, configure_print);
    return configure_has_worked(result) ? 0 : EXIT_FAILURE;
}

static int set_variables(json_object *arguments, const struct strings *given, struct error *err) {
    for (size_t i = 0; i < given->count; i++) {
        const char *item = given->items[i], *own = strchr(item, '=') ? NULL : getenv(item);
        if (!own && !strchr(item, '='))
            return error_set(err, ERR_INVALID,
                             "-e %.80s has no value, and is not set here; write NAME=VALUE", item);
        auto_free char *variable = xformat("%s%s%s", item, own ? "=" : "", own ? own : "");
        if (!utf8_is_valid(variable, strlen(variable)))
            return error_set(err, ERR_INVALID, "-e: a variable is not UTF-8");
        json_push_text(json_ensure_array(arguments, "env"), variable);
    }
    return 0;
}

static void set_health_check(json_object *arguments, const struct setup_options *setup) {
    auto_json *check = json_new_object();
    json_set_text(check, "test", setup->no_healthcheck ? "none" : setup->health_cmd);
    json_set_text(check, "interval", setup->health_interval);
    json_set_text(check, "timeout", setup->health_timeout);
    json_set_text(check, "retries", setup->health_retries);
    json_set_text(check, "start_period", setup->health_start_period);
    json_set_shared(arguments, "healthcheck", json_first_member(check) ? check : NULL);
}

int run_configure(const struct config *config, char *const *words, struct error *err) {
    const struct setup_options *setup = &config->setup;
    auto_json *arguments = json_new_object();
    if (set_variables(arguments, &config->env, err) < 0)
        return EXIT_USAGE;
    if (words[1])
        json_set_words(arguments, "apps", (const char *const *)words);
    else
        json_set_text(arguments, "app", words[0]);
    json_set_text(arguments, "image", setup->image);
    json_set_text(arguments, "memory", setup->memory);
    json_set_text(arguments, "cpus", setup->cpus);
    json_set_text(arguments, "pids", setup->pids);
    json_set_text(arguments, "shm_size", setup->shm_size);
    json_set_text(arguments, "open_files", setup->open_files);
    json_set_text(arguments, "command", setup->command);
    json_set_text(arguments, "revision", setup->revision);
    set_health_check(arguments, setup);
    client_set_list(arguments, "unset_env", &setup->unset_env);
    client_set_list(arguments, "volumes", &setup->volumes);
    client_set_list(arguments, "networks", &setup->networks);
    return call_tool(config, TAKE(arguments), err);
}

int run_rollback(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "app", words[0]);
    json_set_text(arguments, "revision", words[1] ? words[1] : config->setup.revision ?: "previous");
    return call_tool(config, arguments, err);
}
