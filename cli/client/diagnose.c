// `sidebox diagnose`.
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/run.h"

static void print_finding(json_object *finding) {
    json_object *cause = json_get(finding, "caused_by");
    auto_buf title = { 0 };
    buf_format(&title, "%s: %s%s", field(finding, "app"), field(finding, "kind"),
               json_get_bool(finding, "ended") ? " (has ended)" : "");
    if (cause)
        buf_format(&title, ", caused by %s of %s", field(cause, "kind"), field(cause, "app"));
    putchar('\n');
    client_print_lines("", title.data);
    client_print_lines("  ", json_get_text(finding, "evidence"));
    client_print_lines("  Next: ", cause ? NULL : json_get_text(finding, "next"));
}

static void print_verdicts(json_object *groups) {
    auto_buf line = { 0 };
    json_each (group, groups)
        if (json_get(group, "project"))
            buf_format(&line, "%s%s is %s", line.length ? ", " : "", field(group, "project"),
                       field(group, "verdict"));
    client_print_lines("\nVerdict: ", line.data);
}

static void print_diagnosis(json_object *result) {
    json_each (line, json_get(result, "apps"))
        client_print_lines("", json_as_text(line));
    json_each (node, json_get(result, "unreachable")) {
        auto_free char *line = xformat("node %s: not seen (%s)", json_get_text_or(node, "node", ""),
                                       json_get_text_or(node, "error", ""));
        client_print_lines("", line);
    }
    json_each (finding, json_get(result, "findings"))
        print_finding(finding);
    print_verdicts(json_get(result, "projects"));
    if (!json_length(json_get(result, "findings")))
        puts(json_length(json_get(result, "apps")) ? "\nNo findings." : "This key sees no app.");
    else
        client_print_lines("\n", json_get_text(result, "note"));
}

int run_diagnose(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = client_name_apps(config, words[0]);
    json_set_text(arguments, "since", config->since);
    json_set_bool(arguments, "passive", config->passive);
    return client_show(config, "sandbox_diagnose", arguments, print_diagnosis, err);
}
