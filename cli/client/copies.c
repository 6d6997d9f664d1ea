// `sidebox snapshot` and `sidebox clone`.
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/client/procedure.h"
#include "cli/run.h"
#include "cli/table.h"

static char *join_apps(json_object *copy) {
    struct buf names = { 0 };
    json_each (name, json_get(copy, "apps"))
        buf_join(&names, ",", json_object_get_string(name));
    json_each_member (member, json_get(copy, "apps"))
        buf_join(&names, ",", json_member_key(member));
    return buf_take(&names);
}

static void print_list(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("ID", "TIME", "EXPIRES", "SIZE", "KEY", "APPS", "REASON"));
    json_each (copy, json_get(result, json_get(result, "clones") ? "clones" : "snapshots")) {
        auto_free char *time = xformat("%.19sZ", field(copy, "time")), *apps = join_apps(copy),
                       *reason = json_get(copy, "before")
                                     ? xformat("before %s", field(copy, "before"))
                                     : xstrdup(field(copy, "reason"));
        table_add_row(&table, WORDS(json_get_text_or(copy, "clone_id", field(copy, "snapshot_id")),
                                    time, field(copy, "expires"),
                                    units_format_size(json_get_int(copy, "size_bytes")).text,
                                    field(copy, "key"), apps, reason));
    }
    table_print(&table);
    client_print_unreachable(result);
}

// Only the ID goes to stdout, for a script to keep.
static void print_created(json_object *result) {
    auto_buf told = { 0 };
    client_print_lines("", json_get_text_or(result, "clone_id", field(result, "snapshot_id")));
    buf_format(&told, "Copied %s, with the apps paused for %d ms. It is kept until %s.",
               units_format_size(json_get_int(result, "size_bytes")).text,
               (int)json_get_int(result, "paused_ms"), field(result, "expires"));
    json_each_member (app, json_get(result, "apps"))
        buf_format(&told, " %s is %s.", json_member_key(app),
                   json_object_get_string(json_member_value(app)));
    json_each (left, json_get(result, "left_out"))
        buf_format(&told, " %s.", field(left, "reason"));
    fflush(stdout);
    fprintf(stderr, "%s\n", text_make_printable(told.data));
    client_print_note(result);
}

static void print_restored(json_object *result) {
    auto_free char *line =
        xformat("Restored %s. `sidebox snapshot restore %s` takes that back.",
                field(result, "restored"), field(result, "replaced_snapshot_id"));
    json_each (name, json_get(result, "restarted"))
        client_print_lines("Restarted ", json_as_text(name));
    client_print_advice("", json_get_text(result, "note"));
    client_print_lines("", line);
}

static void print_removed(json_object *result) {
    client_print_lines("", field(result, "removed"));
}

// `word` is an app's name, or for an action on one copy its ID.
static int act(const struct config *config, const char *kind, const char *action, const char *word,
               void (*print)(json_object *result), struct error *err) {
    bool takes_id = text_is_one_of(action, WORDS("restore", "remove"));
    auto_free char *tool = xformat("sandbox_%s", kind), *id = xformat("%s_id", kind);
    json_object *arguments = client_name_apps(config, takes_id ? NULL : word);
    json_set_text(arguments, "action", action);
    json_set_text(arguments, id, takes_id ? word : NULL);
    json_set_text(arguments, "reason", config->reason);
    client_set_list(arguments, "skip", &config->skip);
    if (config->max_pause > 0)
        json_set_number(arguments, "max_pause_seconds", config->max_pause);
    if (config->lifetime > 0)
        json_set_number(arguments, "lifetime_seconds", config->lifetime);
    auto_json *result = procedure_fetch_result(config, tool, arguments, err);
    client_print_result(config, result, print);
    return result ? 0 : EXIT_FAILURE;
}

static int remove_each(const struct config *config, const char *kind, char *const *ids,
                       struct error *err) {
    int code = 0;
    for (; !code && *ids; ids++)
        code = act(config, kind, "remove", *ids, print_removed, err);
    return code;
}

int run_snapshot_create(const struct config *config, char *const *words, struct error *err) {
    return act(config, "snapshot", "create", words[0], print_created, err);
}

int run_snapshot_list(const struct config *config, char *const *words, struct error *err) {
    return act(config, "snapshot", "list", words[0], print_list, err);
}

int run_snapshot_restore(const struct config *config, char *const *words, struct error *err) {
    return act(config, "snapshot", "restore", words[0], print_restored, err);
}

int run_snapshot_remove(const struct config *config, char *const *words, struct error *err) {
    return remove_each(config, "snapshot", words, err);
}

int run_clone_create(const struct config *config, char *const *words, struct error *err) {
    return act(config, "clone", "create", words[0], print_created, err);
}

int run_clone_list(const struct config *config, char *const *words, struct error *err) {
    return act(config, "clone", "list", words[0], print_list, err);
}

int run_clone_remove(const struct config *config, char *const *words, struct error *err) {
    return remove_each(config, "clone", words, err);
}
