// `sidebox exec` and `sidebox shell`.
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/client/attach.h"
#include "cli/run.h"
#include "gateway/api/routes.h"

// An approver is warned of a command that has input, so none is claimed where there is none.
static bool input_is_null(void) {
    struct stat input, null;
    return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
           S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
}

int run_exec(const struct config *config, char *const *words, struct error *err) {
    auto_buf command = { 0 };
    for (char *const *word = words + 1; *word; word++) {
        if (command.length)
            buf_add_char(&command, ' ');
        text_add_shell_word(&command, *word);
    }
    if (!utf8_is_valid(command.data, command.length)) {
        error_format(
            err, ERR_INVALID,
            "the command is not UTF-8; write such bytes with printf, or send them on stdin");
        return EXIT_OURS;
    }
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_OURS;
    auto_json *arguments = attach_arguments(config, words[0], command.data);
    if (config->tty)
        attach_ask_for_terminal(arguments);
    bool passes_input =
        config->interactive || config->tty || (!isatty(STDIN_FILENO) && !input_is_null());
    json_set_bool(arguments, "stdin", passes_input);
    return attach_run(
        &client, &(struct attachment){ ROUTE_STREAM, arguments, passes_input ? STDIN_FILENO : -1 },
        err);
}

// `sidebox shell`.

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
