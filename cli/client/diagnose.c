// `sidebox diagnose`.
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/run.h"

static void print_diagnosis(json_object *result) {
    json_each (line, json_get(result, "apps"))
        client_print_lines("", json_as_text(line));
    json_each (node, json_get(result, "unreachable")) {
        auto_free char *line = xformat("node %s: not seen (%s)", json_get_text_or(node, "node", ""),
                                       json_get_text_or(node, "error", ""));
        client_print_lines("", line);
    }
    json_each (finding, json_get(result, "findings")) {
        auto_free char *title = xformat("%s: %s", json_get_text_or(finding, "app", ""),
                                        json_get_text_or(finding, "kind", ""));
        putchar('\n');
        client_print_lines("", title);
        client_print_lines("  ", json_get_text(finding, "evidence"));
        client_print_lines("  Next: ", json_get_text(finding, "next"));
    }
    if (!json_length(json_get(result, "findings")))
        puts(json_length(json_get(result, "apps")) ? "\nNo findings." : "This key sees no app.");
    else
        client_print_lines("\n", json_get_text(result, "note"));
}

int run_diagnose(const struct config *config, char *const *words, struct error *err) {
    auto_client client = { 0 };
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", words[0]);
    json_set_text(arguments, "project", config->project);
    auto_json *result = client_open(&client, config, err) < 0
                            ? NULL
                            : client_call(&client, "sandbox_diagnose", arguments, err);
    if (!result)
        return EXIT_FAILURE;
    if (config->json)
        puts(json_pretty(result));
    else
        print_diagnosis(result);
    return 0;
}
