// `sidebox shell`.
#include <unistd.h>

#include "cli/client/attach.h"
#include "cli/run.h"
#include "gateway/api/routes.h"

int run_shell(const struct config *config, char *const *words, struct error *err) {
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_OURS;
    auto_json *arguments =
        attach_arguments(config, words[0], "exec \"$(command -v bash || echo sh)\"");
    if (config->timeout == 0)
        json_set_int(arguments, "timeout_seconds", 0);
    if (isatty(STDIN_FILENO))
        attach_ask_for_terminal(arguments);
    json_set_bool(arguments, "stdin", true);
    return attach_run(&client, &(struct attachment){ ROUTE_STREAM, arguments, STDIN_FILENO }, err);
}
