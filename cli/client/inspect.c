// `sidebox inspect` and `top`.
#include <stdio.h>

#include "base/units.h"
#include "cli/client/client.h"
#include "cli/run.h"
#include "cli/table.h"

// As `docker inspect` does, it prints JSON whatever the flags.
static void print_json(json_object *result) {
    puts(json_pretty(result));
}

int run_inspect(const struct config *config, char *const *words, struct error *err) {
    return client_show(config, "sandbox_inspect_app", client_name_apps(config, words[0]),
                       print_json, err);
}

static void print_processes(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("PID", "UID", "STATE", "CPU%", "MEMORY", "AGE", "COMMAND"));
    json_each (process, json_get(result, "processes")) {
        auto_free char *cpu = xformat("%.1f", json_get_number(process, "cpu_percent"));
        table_add_row(
            &table,
            WORDS(units_format_count(
                      json_get_int(process, json_get(process, "app_pid") ? "app_pid" : "pid"))
                      .text,
                  units_format_count(json_get_int(process, "uid")).text, field(process, "state"),
                  cpu, units_format_size(json_get_int(process, "rss_kb") * 1024).text,
                  units_format_duration(json_get_number(process, "age_seconds")).text,
                  field(process, "command")));
    }
    table_print(&table);
    client_print_note(result);
}

int run_top(const struct config *config, char *const *words, struct error *err) {
    return client_show(config, "sandbox_list_processes", client_name_apps(config, words[0]),
                       print_processes, err);
}
