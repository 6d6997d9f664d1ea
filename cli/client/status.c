// `sidebox status`.
#include <stdio.h>

#include "base/alloc.h"
#include "cli/client/client.h"
#include "cli/run.h"
#include "cli/table.h"
#include "cli/wording.h"

static char *remarks_on(json_object *app) {
    struct buf remarks = { 0 };
    auto_free char *reason = wording_for_person(field(app, "reason"));
    buf_add_text(&remarks, reason);
    if (json_get_bool(app, "outdated"))
        buf_join(&remarks, "; ", "outdated: `sidebox reset` applies the current settings");
    if (text_is(field(json_get(app, "debugger"), "state"), "running"))
        buf_join(&remarks, "; ", "its debugger is running");
    if (*field(json_get(app, "limits"), "not_enforced")) {
        buf_join(&remarks, "; ", "the Engine does not limit its ");
        buf_add_text(&remarks, field(json_get(app, "limits"), "not_enforced"));
    }
    if (*field(app, "warning"))
        buf_join(&remarks, "; ", field(app, "warning"));
    return buf_take(&remarks);
}

static bool spans_nodes(json_object *result) {
    json_object *apps = json_get(result, "apps");
    json_each (app, apps)
        if (!text_is(field(app, "node"), field(json_at(apps, 0), "node")))
            return true;
    return json_get(result, "unreachable");
}

static void print_table(json_object *result) {
    struct table table = { 0 };
    size_t first = !spans_nodes(result);
    table_add_row(&table, WORDS("NODE", "APP", "APP STATE", "SANDBOX", "STATE", "REASON") + first);
    json_each (app, json_get(result, "apps")) {
        auto_free char *remarks = remarks_on(app);
        table_add_row(&table, WORDS(field(app, "node"), field(app, "app"), field(app, "app_state"),
                                    field(app, "sandbox"), field(app, "state"), remarks) +
                                  first);
    }
    json_each (node, json_get(result, "unreachable"))
        table_add_row(
            &table, WORDS(field(node, "node"), "?", "?", "?", "unreachable", field(node, "error")));
    table_print(&table);
    client_print_advice("", json_get_text(result, "note"));
}

int run_status(const struct config *config, char *const *words, struct error *err) {
    return client_show(config, "sandbox_status", client_name_apps(config, words[0]), print_table,
                       err);
}
