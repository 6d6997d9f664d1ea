// `sidebox history`.
#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/run.h"
#include "cli/table.h"

static void describe_end(struct buf *details, json_object *event) {
    if (json_get(event, "exit_code"))
        buf_format(details, "code %" PRId64, json_get_int(event, "exit_code"));
    if (json_get_bool(event, "oom_killed"))
        buf_join(details, ", ", "out of memory");
    if (json_get_bool(event, "killed"))
        buf_join(details, ", ", "by docker kill");
    if (json_get_int(event, "count") > 1)
        buf_format(details, "%s%" PRId64 " times since %.19sZ", details->length ? ", " : "",
                   json_get_int(event, "count"), field(event, "first_time"));
}

static void describe_change(struct buf *details, json_object *event) {
    buf_format(details, "%s by %s:", field(event, "change_id"), field(event, "key"));
    buf_add_text(details, json_get(event, "of_setup") ? " its setup" : "");
    json_each (path, json_get(event, "paths"))
        if (details->length < 100)
            buf_join(details, " ", json_object_get_string(path));
    if (json_get(event, "reason"))
        buf_format(details, " (%s)", field(event, "reason"));
    if (json_get_bool(event, "undone"))
        buf_add_text(details, ", undone");
}

static char *describe(json_object *event) {
    struct buf details = { 0 };
    if (json_get(event, "revision"))
        buf_format(&details, "revision %" PRId64, json_get_int(event, "revision"));
    else if (json_get(event, "change_id"))
        describe_change(&details, event);
    else if (json_get(event, "snapshot_id"))
        buf_format(&details, "snapshot %s, by %s", field(event, "snapshot_id"),
                   field(event, "key"));
    else if (json_get(event, "container"))
        buf_format(&details, "container %s", field(event, "container"));
    else
        describe_end(&details, event);
    buf_format(&details, "%s%s", field(event, "health"), field(event, "signal"));
    return buf_take(&details);
}

static void print_history(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("TIME", "APP", "EVENT", "DETAILS"));
    json_each (event, json_get(result, "events")) {
        auto_free char *time = xformat("%.19sZ", field(event, "time")), *details = describe(event);
        table_add_row(&table, WORDS(time, field(event, "app"), field(event, "kind"), details));
        json_each (difference, json_get(event, "differences")) {
            auto_free char *line = xformat("  %s: %s -> %s", field(difference, "field"),
                                           json_get_text_or(difference, "from", "(none)"),
                                           json_get_text_or(difference, "to", "(none)"));
            table_add_row(&table, WORDS("", "", "", line));
        }
    }
    table_print(&table);
    if (json_get_bool(result, "truncated"))
        client_print_lines("", "There are older events; --limit shows more.");
    client_print_unreachable(result);
}

int run_history(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = client_name_apps(config, words[0]);
    json_set_text(arguments, "since", config->since);
    json_set_int(arguments, "limit", config->limit);
    return client_show(config, "sandbox_history", arguments, print_history, err);
}
