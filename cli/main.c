// Finds the command, reads its settings, runs it, and reports its error.
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/help.h"
#include "cli/state.h"
#include "cli/wording.h"
#include "gateway/api/advice.h"
#include "gateway/copies/guard.h"
#include "net/transfer.h"

static bool is_help(const char *argument) {
    return text_is_one_of(argument, WORDS("--help", "-h"));
}

// As the docker CLI has them.
static const char *spell_verb(const char *noun, const char *verb) {
    return text_is(verb, "ls")    ? "list"
           : !text_is(verb, "rm") ? verb
           : text_is(noun, "key") ? "revoke"
                                  : "remove";
}

// Moves *arguments past the command's name.
static const struct command *find_command(char *const **arguments, struct error *err) {
    char *const *at = *arguments;
    auto_free char *verbs = commands_list_verbs(at[0], ", ");
    bool is_pair = verbs && at[1];
    auto_free char *typed =
        is_pair ? xformat("%s %s", at[0], spell_verb(at[0], at[1])) : xstrdup(at[0]);
    auto_strings names = { 0 };
    for (const struct command *command = commands_table; command->name; command++) {
        if (text_is(typed, command->name)) {
            *arguments += 1 + is_pair;
            return command;
        }
        strings_add(&names, command->name);
    }
    const char *near = text_nearest(typed, (const char *const *)names.items);
    auto_free char *singular = xstrndup(at[0], strlen(at[0]) - text_ends(at[0], "s")),
                   *separator = xformat(", or %s ", singular),
                   *meant = commands_list_verbs(singular, separator);
    if (meant)
        error_format(err, ERR_INVALID, "write %s %s", singular, meant);
    else if (text_is(typed, "ps"))
        error_format(err, ERR_INVALID,
                     "`sidebox status` lists the apps, `sidebox top` an app's processes, and "
                     "`sidebox jobs` the jobs");
    else if (near)
        error_format(err, ERR_INVALID, "there is no command '%s'; did you mean %s?", typed, near);
    else
        error_format(err, ERR_INVALID, "there is no command '%.80s'; see sidebox --help", typed);
    return NULL;
}

// After exec's command has begun, --help is that command's.
static bool asks_for_help(const struct command *command, char *const *arguments) {
    for (size_t i = 0; arguments[i] && !text_is(arguments[i], "--"); i++)
        if (is_help(arguments[i]) && (command->bit != FOR_EXEC || i < 2))
            return true;
    return false;
}

static bool names_url(char *const *arguments) {
    while (*arguments && !text_is(*arguments, "--url") && !text_starts(*arguments, "--url="))
        arguments++;
    return *arguments;
}

static int read_settings(const struct command *command, char *const *arguments,
                         struct config *config, struct strings *words, struct error *err) {
    struct settings_input input = { config_table, command->bit, arguments,
                                    command->bit == FOR_EXEC ? 2 : 0 };
    if (settings_read(&input, config, words, err) < 0 ||
        policy_check_allow(&config->policy, err) < 0)
        return -1;
    if (words->count < command->least_words || words->count > command->most_words)
        return error_set(err, ERR_INVALID, "usage: sidebox %s [FLAGS]%s%s", command->name,
                         *command->usage ? " " : "", command->usage);
    return 0;
}

static int run_command(const struct command *command, char *const *arguments, struct error *err) {
    __attribute__((cleanup(config_free))) struct config config = { .log_level = LOG_WARN };
    auto_strings words = { 0 };
    if (read_settings(command, arguments, &config, &words, err) < 0)
        return command->bit & (FOR_EXEC | FOR_SHELL | FOR_ATTACH) ? EXIT_OURS : EXIT_USAGE;
    log_configure((enum log_level)config.log_level, (enum log_format)config.log_format);
    config.has_url_flag = names_url(arguments);
    int code = command->bit & FOR_GATEWAY && state_settle(&config.gateway, err) < 0
                   ? EXIT_FAILURE
                   : command->run(&config, words.items ? words.items : (char *[]){ NULL }, err);
    transfer_shutdown();
    if (code && err->kind && command->bit & (FOR_CONTROLLER | FOR_GATEWAY)) {
        log_error("cannot go on", "error", err->text);
        err->kind = ERR_NONE;
    }
    return code;
}

static int dispatch(char *const *arguments, struct error *err) {
    if (text_is_one_of(*arguments, WORDS("--version", "version"))) {
        puts("sidebox " SIDEBOX_VERSION);
        return 0;
    }
    if (text_is(*arguments, GUARD_COMMAND))
        return run_command(&(struct command){ GUARD_COMMAND, "SECONDS ID...", .least_words = 2,
                                              .most_words = SIZE_MAX, .run = run_unpause },
                           arguments + 1, err);
    bool wants_help = text_is(*arguments, "help");
    arguments += wants_help;
    auto_free char *verbs = commands_list_verbs(*arguments, " ");
    if (!*arguments || is_help(arguments[verbs != NULL])) {
        wants_help |= *arguments != NULL;
        help_print_overview(wants_help ? stdout : stderr);
        return wants_help ? 0 : EXIT_USAGE;
    }
    const struct command *command = find_command(&arguments, err);
    if (!command)
        return EXIT_USAGE;
    if (!wants_help && !asks_for_help(command, arguments))
        return run_command(command, arguments, err);
    help_print_command(command);
    return 0;
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // Otherwise glibc hands a stream's buffers back to the kernel after every piece.
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    struct error err = { 0 };
    int code = dispatch(argv + 1, &err);
    log_close();
    if (code && err.kind) {
        auto_free char *message = advice_message(&err, AUDIENCE_PERSON);
        xreplace(&message, wording_for_person(message));
        fprintf(stderr, "sidebox: %s\n", text_make_printable(message));
        json_each (conflict, err.conflicts) {
            xreplace(&message, xformat("%s %s", json_get_text_or(conflict, "path", ""),
                                       json_get_text_or(conflict, "reason", "")));
            fprintf(stderr, "  %s\n", text_make_printable(message));
        }
    }
    if (fflush(stdout) == 0 || code)
        return code;
    perror("sidebox: cannot write to stdout");
    return EXIT_FAILURE;
}
