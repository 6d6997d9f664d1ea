// `sidebox logs`.
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/run.h"
#include "common/wire/protocol.h"

static void print_logs(json_object *result) {
    client_print_content(field(result, "logs"), strlen(field(result, "logs")));
    if (json_get_bool(result, "truncated"))
        fputs("sidebox: not all of it fitted; narrow it with --since, --tail or --contains\n",
              stderr);
    else
        client_print_note(result);
}

int run_logs(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = client_name_apps(config, words[0]);
    json_set_text(arguments, "since", config->since);
    json_set_text(arguments, "contains", config->contains);
    json_set_int(arguments, "tail", config->tail);
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    json_set_bool(arguments, "timestamps", config->timestamps);
    json_set_bool(arguments, "previous", config->previous);
    return client_show(config, "sandbox_read_logs", arguments, print_logs, err);
}
