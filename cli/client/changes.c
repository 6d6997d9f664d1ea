// `sidebox changes`, `diff` and `undo`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/client/configure.h"
#include "cli/client/diff.h"
#include "cli/client/procedure.h"
#include "cli/run.h"
#include "cli/table.h"
#include "common/wire/protocol.h"

enum { MOST_LISTED = 200, LONGEST_SUBJECT = 60 };

static char *describe_setup(json_object *differences) {
    auto_buf fields = { 0 };
    json_each (difference, differences)
        if (fields.length < LONGEST_SUBJECT && !text_starts(field(difference, "field"), "image_"))
            buf_join(&fields, ", ", field(difference, "field"));
    return xformat("configure %s", buf_text(&fields));
}

static char *subject_of(json_object *change) {
    const char *subject = json_get_text_or(change, "command", field(change, "path"));
    if (json_get(change, "undoes"))
        return xformat("undo %s", field(change, "undoes"));
    if (json_get(change, "differences"))
        return describe_setup(json_get(change, "differences"));
    auto_json *start = json_new_bytes(subject, strnlen(subject, LONGEST_SUBJECT));
    return xformat("%s%s%s", json_get(change, "command") ? "" : "write ", json_as_text(start),
                   strlen(subject) > LONGEST_SUBJECT ? "..." : "");
}

static void print_list(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("ID", "TIME", "APP", "KEY", "FILES", "UNDO", "CALL"));
    json_each (change, json_get(result, "changes")) {
        auto_free char *subject = subject_of(change);
        auto_free char *time = xformat("%.19sZ", field(change, "time"));
        const char *state = json_get_bool(change, "undone")     ? "undone"
                            : json_get_bool(change, "undoable") ? "possible"
                                                                : "no";
        table_add_row(
            &table, WORDS(field(change, "id"), time, field(change, "app"), field(change, "key"),
                          units_format_count(json_get_int(change, "files")).text, state, subject));
    }
    table_print(&table);
    client_print_unreachable(result);
}

int run_changes(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "app", words[0]);
    json_set_int(arguments, "limit", MOST_LISTED);
    return client_show(config, "sandbox_changes", arguments, print_list, err);
}

static void print_diff(json_object *result) {
    json_object *change = json_at(json_get(result, "changes"), 0);

    auto_free char *head = xformat("%s, by %s at %s", field(change, "app"), field(change, "key"),
                                   field(change, "time"));
    client_print_lines("# ", head);
    client_print_lines("# $ ", json_get_text(change, "command"));
    client_print_lines("# Reason: ", json_get_text(change, "reason"));
    client_print_lines("# It cannot be undone: ", json_get_text(change, "why_not"));
    diff_print(field(result, "diff"));
    if (json_get_bool(result, "truncated"))
        puts("# The rest is too long to show.");
}

static json_object *name_change(char *const *words) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "change_id", words[0]);
    json_set_text(arguments, "app", words[1]);
    return arguments;
}

int run_diff(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = name_change(words);
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    return client_show(config, "sandbox_changes", arguments, print_diff, err);
}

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
    client_print_lines("", json_get_text(result, "note"));
}

int run_undo(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = name_change(words);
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
