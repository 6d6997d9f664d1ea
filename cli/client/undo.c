// `sidebox undo`, of one change or of all that a key has changed.
#include "cli/ask.h"
#include "cli/client/changes.h"
#include "cli/client/configure.h"
#include "cli/client/procedure.h"
#include "cli/run.h"

static void print_undone(json_object *result) {
    if (json_get(result, "differences")) {
        configure_print(result);
        return;
    }
    const char *own_id = json_get_text(json_get(result, "change"), "id");
    auto_free char *line =
        xformat("Undid %s in %s%s%s", field(result, "undone"), field(result, "app"),
                own_id ? "; that is change " : "", own_id ? own_id : "");
    client_print_lines("", line);
    client_print_advice("", json_get_text(result, "note"));
}

static int undo_one(const struct config *config, const char *id, const char *app,
                    struct error *err) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "change_id", id);
    json_set_text(arguments, "app", app);
    json_set_bool(arguments, "force", config->force);
    client_set_list(arguments, "skip", &config->skip);
    client_set_list(arguments, "paths", &config->paths);
    json_set_bool(arguments, "rescue", config->rescue);
    json_set_text(arguments, "reason", config->reason);
    json_set_bool(arguments, "irreversible", config->irreversible);
    auto_json *result = procedure_fetch_result(config, "sandbox_undo", arguments, err);
    client_print_result(config, result, print_undone);
    return json_get(result, "undone") ? 0 : EXIT_FAILURE;
}

// A change and the undo of it leave nothing to take back, so neither is kept.
static void keep_those_in_force(json_object *listed) {
    auto_json *all = json_object_get(json_get(listed, "changes")), *ids = json_new_object();
    json_object *kept = json_set_array(listed, "changes");
    json_each (change, all)
        json_set_bool(ids, field(change, "id"), true);
    json_each (change, all)
        if (!json_get_bool(change, "undone") && !json_get(ids, field(change, "undoes")))
            json_push(kept, json_object_get(change));
}

// A mistyped ID must not undo the very change that was to stay.
static int drop_excepted(const struct config *config, json_object *changes, struct error *err) {
    for (size_t i = 0; i < config->except.count; i++) {
        auto_free char *id = text_lower(text_tidy(config->except.items[i]));
        size_t at = 0;
        while (at < json_length(changes) && !text_is(field(json_at(changes, at), "id"), id))
            at++;
        if (at == json_length(changes))
            return error_set(err, ERR_INVALID,
                             "--except %.40s names none of these changes, which --dry-run lists",
                             id);
        json_object_array_del_idx(changes, at, 1);
    }
    return 0;
}

// One that is listed as not undoable is tried too, since undoing a configure brings back the
// container's own files.
static int undo_each(const struct config *config, json_object *changes, struct error *err) {
    size_t left = json_length(changes), skipped = 0;
    json_each (change, changes) {
        const char *id = field(change, "id");
        bool is_undone = undo_one(config, id, NULL, err) == 0;
        if (!is_undone && json_get_bool(change, "undoable")) {
            client_tell("stopped at %s, with %zu left. Settle that one with `sidebox undo %s` and "
                        "run this again, or leave it with --except %s",
                        id, left, id, id);
            return EXIT_FAILURE;
        }
        if (!is_undone) {
            client_tell("%s stays: %s", id, err->text);
            *err = (struct error){ 0 };
            skipped++;
        }
        left--;
    }
    return skipped ? EXIT_FAILURE : 0;
}

static int undo_key(const struct config *config, struct error *err) {
    auto_json *listed = changes_fetch(config, config->app, err);
    if (!listed)
        return EXIT_FAILURE;
    keep_those_in_force(listed);
    json_object *changes = json_get(listed, "changes");
    if (drop_excepted(config, changes, err) < 0)
        return EXIT_USAGE;
    if (!json_length(changes)) {
        client_tell("no change by a key named %s in that time is in force. Check the name in "
                    "`sidebox activity`",
                    config->key);
        return json_get(listed, "unreachable") ? EXIT_FAILURE : 0;
    }
    client_print_result(config, listed, changes_print);
    auto_free char *question =
        xformat("Undo these %zu, from the top? SQL and unrecorded commands are not among them.",
                json_length(changes));
    if (config->controller.dry_run)
        return 0;
    if (config->yes || ask_person(question))
        return undo_each(config, changes, err) || json_get(listed, "unreachable") ? EXIT_FAILURE
                                                                                  : 0;
    error_format(err, ERR_DENIED, "nothing was undone; to go on without a question, add --yes");
    return EXIT_FAILURE;
}

int run_undo(const struct config *config, char *const *words, struct error *err) {
    if (words[0] && config->controller.dry_run) {
        error_format(err, ERR_INVALID,
                     "--dry-run goes with --key; `sidebox diff ID` shows one change");
        return EXIT_USAGE;
    }
    if (words[0] && !config->key && !config->until && !config->except.count)
        return undo_one(config, words[0], words[1] ? words[1] : config->app, err);
    if (!words[0] && config->key && config->since && !config->paths.count)
        return undo_key(config, err);
    error_format(err, ERR_INVALID,
                 "write sidebox undo ID [APP], which `sidebox diff ID` shows first; or sidebox "
                 "undo --key NAME --since TIME");
    return EXIT_USAGE;
}
