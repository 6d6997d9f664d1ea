// `sidebox exec` and `sidebox shell`.
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/utf8.h"
#include "cli/client/attach.h"
#include "cli/run.h"
#include "gateway/api/routes.h"
#include "gateway/api/stream.h"

enum { MOST_DETACHED_INPUT = 5 << 20, SILENT_INPUT_MS = 2000, LONGEST_DETACHED = 30 * 24 * 3600 };

// An approver is warned of a command that has input, so none is claimed where there is none.
static bool input_is_null(void) {
    struct stat input, null;
    return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
           S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
}

// A pipe that cron or ssh has left open would never end, so a silent one is read only with -i.
static int add_input(const struct config *config, json_object *arguments, struct error *err) {
    auto_buf input = { 0 };
    auto_buf encoded = { 0 };
    if (!config->interactive && isatty(STDIN_FILENO))
        return 0;
    if (!config->interactive &&
        poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, SILENT_INPUT_MS) == 0) {
        client_tell("stdin is silent, so the command gets none. -i waits for it");
        return 0;
    }
    char piece[BUFSIZ];
    for (size_t got;
         input.length <= MOST_DETACHED_INPUT && (got = fread(piece, 1, sizeof piece, stdin));)
        buf_add(&input, piece, got);
    if (input.length > MOST_DETACHED_INPUT || (ferror(stdin) && errno != EBADF))
        return error_set(err, ERR_TOO_LARGE,
                         "with --detach, stdin must be readable and at most 5 MiB; copy it there "
                         "with `sidebox cp` and the same --in, and have the command read that");
    crypto_add_base64(&encoded, input.data, input.length);
    json_set_text(arguments, "stdin", encoded.data);
    json_set_text(arguments, "stdin_encoding", "base64");
    return 0;
}

// Unlike a job in the background, one that is not waited for has its stdin closed.
static int start_detached(const struct config *config, const struct client *client,
                          json_object *arguments, struct error *err) {
    if (config->tty)
        return error_set(err, ERR_INVALID,
                         "a detached command has no terminal; leave out -t or -d");
    if (add_input(config, arguments, err) < 0)
        return -1;
    // A tracer must not outlast the debugger's usual limit by default.
    if (config->timeout < 0 || (config->timeout == 0 && !text_is_any_case(config->in, "debugger")))
        json_set_int(arguments, "timeout_seconds", LONGEST_DETACHED);
    json_set_int(arguments, "wait_seconds", 0);
    auto_json *result = client_call(client, "sandbox_exec_command", arguments, err);
    client_print_lines("", field(result, "job_id"));
    return result ? 0 : -1;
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
    if (config->interactive && config->tty && input_is_null()) {
        error_format(err, ERR_INVALID,
                     "-it would wait for input, and stdin has none; leave it out");
        return EXIT_OURS;
    }
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_OURS;
    auto_json *arguments = attach_arguments(config, words[0], command.data);
    if (config->detach)
        return start_detached(config, &client, arguments, err) < 0 ? EXIT_OURS : 0;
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
    auto_json *arguments = attach_arguments(config, words[0], STREAM_SHELL);
    if (config->timeout == 0)
        json_set_int(arguments, "timeout_seconds", 0);
    if (isatty(STDIN_FILENO))
        attach_ask_for_terminal(arguments);
    json_set_bool(arguments, "stdin", true);
    return attach_run(&client, &(struct attachment){ ROUTE_STREAM, arguments, STDIN_FILENO }, err);
}
