// `sidebox changes` and `diff`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include "base/timestamp.h"
#include "cli/client/changes.h"
#include "cli/client/diff.h"
#include "cli/run.h"
#include "cli/table.h"
#include "common/wire/protocol.h"

enum { PAGE = 200, MOST_LISTED = 10000, LONGEST_SUBJECT = 60 };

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
    auto_free char *start = table_shorten(subject, LONGEST_SUBJECT);
    return xformat("%s%s", json_get(change, "command") ? "" : "write ", start);
}

void changes_print(json_object *result) {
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

// Returns how many were new. Pages overlap, since times are listed only to the millisecond.
static size_t add_page(json_object *all, json_object *seen, json_object *page) {
    size_t before = json_length(json_get(all, "changes"));
    json_each (change, json_get(page, "changes")) {
        if (!json_get(seen, field(change, "id")))
            json_push(json_get(all, "changes"), json_object_get(change));
        json_set_bool(seen, field(change, "id"), true);
    }
    json_set_shared(all, "unreachable", json_get(page, "unreachable"));
    return json_length(json_get(all, "changes")) - before;
}

json_object *changes_fetch(const struct config *config, const char *app, struct error *err) {
    auto_json *all = json_new_object(), *seen = json_new_object(), *request = json_new_object();
    json_object *changes = json_set_array(all, "changes");
    json_set_text(request, "app", app);
    json_set_text(request, "key", config->key);
    json_set_text(request, "since", config->since);
    json_set_text(request, "until", config->until);
    json_set_int(request, "limit", PAGE);
    for (int64_t oldest;;) {
        auto_json *page =
            client_fetch_result(config, "sandbox_changes", json_object_get(request), err);
        if (!page)
            return NULL;
        if (!add_page(all, seen, page) || json_length(json_get(page, "changes")) < PAGE)
            return TAKE(all);
        if (!config->since || json_length(changes) >= MOST_LISTED ||
            !timestamp_parse(field(json_at(changes, json_length(changes) - 1), "time"), &oldest)) {
            client_tell("there are older changes, which --since and --until list");
            return TAKE(all);
        }
        json_set_text(request, "until", timestamp_format(oldest + NANOSECONDS / 1000, true).text);
    }
}

int run_changes(const struct config *config, char *const *words, struct error *err) {
    auto_json *result = changes_fetch(config, words[0], err);
    client_print_result(config, result, changes_print);
    return result ? 0 : EXIT_FAILURE;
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

int run_diff(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "change_id", words[0]);
    json_set_text(arguments, "app", words[1]);
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    return client_show(config, "sandbox_changes", arguments, print_diff, err);
}
