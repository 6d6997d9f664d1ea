// `sidebox probe`.
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/run.h"

static void print_probe(json_object *result) {
    json_object *certificate = json_get(result, "certificate");
    auto_buf lines = { 0 };
    buf_format(&lines, "%s port %d", field(result, "host"), (int)json_get_int(result, "port"));
    if (json_get(result, "connected_to"))
        buf_format(&lines, " (%s)", field(result, "connected_to"));
    if (!json_get_bool(result, "reachable"))
        buf_format(&lines, ": %s failed: %s\n", field(result, "failed_stage"),
                   field(result, "error"));
    else if (json_get(result, "http_status"))
        buf_format(&lines, ": HTTP %d\n", (int)json_get_int(result, "http_status"));
    else
        buf_add_text(&lines, ": connected\n");
    if (certificate)
        buf_format(&lines, "Certificate: %s, by %s, until %s\n%s\n", field(certificate, "subject"),
                   field(certificate, "issuer"), field(certificate, "not_after"),
                   field(certificate, "problem"));
    client_print_lines("", lines.data);
    client_print_advice("", json_get_text(result, "hint"));
    client_print_lines("  | ", json_get_text(result, "body"));
}

int run_probe(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = client_name_apps(config, words[1] ? words[0] : NULL);
    json_set_text(arguments, "target", words[1] ? words[1] : words[0]);
    json_set_text(arguments, "ca_file", config->ca_file);
    if (config->timeout > 0)
        json_set_number(arguments, "timeout_seconds", config->timeout);
    auto_json *result = client_fetch_result(config, "sandbox_check_connectivity", arguments, err);
    client_print_result(config, result, print_probe);
    return json_get_bool(result, "reachable") && json_get_int(result, "http_status") < 400
               ? 0
               : EXIT_FAILURE;
}
