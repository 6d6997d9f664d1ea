#include "gateway/filter/guard.h"

#include <string.h>

#include "base/path.h"
#include "gateway/filter/shell_lexer.h"

enum { MAX_NESTING = 4, MAX_FUNCTIONS = 64 };

#define STOPS_THE_MACHINE "shutdown", "reboot", "halt", "poweroff"
#define NO_RESTART "No tool restarts the app; sandbox_reset gives a fresh sandbox"

struct guard {
    struct error *err;
    int nesting;
    struct strings functions; // that the script defines
    bool in_function;         // the last of them
    bool function_has_forked;
};

static int refuse(struct guard *guard, const char *what, const char *advice) {
    return error_set(guard->err, ERR_BLOCKED, "the guard rail refuses %s, and nothing was run. %s",
                     what, advice);
}

static bool is_assignment(const char *word) {
    size_t length = strspn(word, TEXT_ALNUM "_");
    return length && word[length] == '=';
}

// Skips keywords, assignments, and programs such as sudo that run the rest of their words.
static char *const *skip_to_program(char *const *words) {
    for (bool wrapped = false; *words; words++) {
        const char *word = *words;
        if (wrapped && text_is_one_of(word, WORDS("-v", "-V")))
            return words; // `command -v reboot` only asks
        if (text_is_one_of(path_name(word), WORDS("sudo", "doas", "env", "nohup", "exec", "command",
                                                  "builtin", "nice", "ionice", "time", "timeout",
                                                  "setsid", "stdbuf", "busybox", "xargs")))
            wrapped = true;
        else if (wrapped && text_is_one_of(word, WORDS("-u", "-g", "-s", "--user", "--signal")) &&
                 words[1])
            words++;
        else if (!(wrapped && strchr("-" TEXT_DIGITS, *word)) && !is_assignment(word) &&
                 !text_is_one_of(
                     word, WORDS("if", "then", "elif", "else", "while", "until", "do", "!", "{")))
            break;
    }
    return words;
}

static bool has_option(const char *word, const char *letters) {
    return word[0] == '-' && word[1] != '-' && strpbrk(word, letters);
}

static bool removes_everything(char *const *arguments) {
    bool is_recursive = false, match_root = false;
    for (; *arguments; arguments++) {
        auto_free char *path = path_clean("/relative/to/somewhere", *arguments);
        is_recursive |= has_option(*arguments, "rR") || text_is(*arguments, "--recursive");
        match_root |= **arguments == '/' && text_is_one_of(path, WORDS("/", "/*", "/**"));
    }
    return is_recursive && match_root;
}

static bool kills_the_runner(char *const *arguments) {
    bool is_kill = false, match_runner = false;
    for (const char *before = ""; *arguments; before = *arguments++) {
        auto_free char *word = text_upper(xstrdup(*arguments));
        bool is_signal = *word == '-' || text_is_one_of(before, WORDS("-s", "-n", "--signal"));
        is_kill |=
            is_signal && text_is_one_of(word + (*word == '-'),
                                        WORDS("9", "KILL", "SIGKILL", "-SIGNAL=KILL", "-SIGNAL=9"));
        match_runner |= !is_signal && text_is(word, "1");
    }
    return is_kill && match_runner;
}

static int visit(void *owner, const struct shell_command *command);

static int check_script(struct guard *guard, const char *script) {
    if (guard->nesting == MAX_NESTING)
        return 0;
    guard->nesting++;
    int result = shell_each_command(script, visit, guard);
    guard->nesting--;
    return result;
}

static int check_inner_script(struct guard *guard, const char *program, char *const *arguments) {
    if (text_is(program, "eval")) {
        auto_buf script = { 0 };
        for (; *arguments; arguments++)
            buf_join(&script, " ", *arguments);
        return check_script(guard, buf_text(&script));
    }
    for (; text_is_one_of(program, WORDS("sh", "bash", "dash", "ash", "zsh", "su")) && *arguments;
         arguments++)
        if (has_option(*arguments, "c") && arguments[1])
            return check_script(guard, arguments[1]);
    return 0;
}

static int check_program(struct guard *guard, const char *program, char *const *arguments) {
    if (text_is(program, "rm") && removes_everything(arguments))
        return refuse(guard, "`rm -rf /`",
                      "It would erase the app's volumes too. Name the folder to remove; "
                      "sandbox_reset gives a fresh sandbox");
    if (text_is(program, "mkfs") || text_starts(program, "mkfs."))
        return refuse(guard, "`mkfs`", "A sandbox has no disk of its own to format");
    if (text_is_one_of(program, WORDS(STOPS_THE_MACHINE)) ||
        (text_is(program, "systemctl") && text_is_one_of(*arguments, WORDS(STOPS_THE_MACHINE))))
        return refuse(guard, "to stop or restart the machine", NO_RESTART);
    if (text_is(program, "kill") && kills_the_runner(arguments))
        return refuse(guard, "`kill -9 1`",
                      "Process 1 is the sandbox's own, not the app's. " NO_RESTART);
    return check_inner_script(guard, program, arguments);
}

static void note_definition(struct guard *guard, const char *name) {
    guard->in_function = guard->functions.count < MAX_FUNCTIONS;
    guard->function_has_forked = false;
    if (guard->in_function)
        strings_add(&guard->functions, name);
}

// A fork bomb is a function that, with no condition, runs two of itself at once.
static int check_call(struct guard *guard, const char *name, bool has_arguments, char ended_by) {
    bool calls_itself = guard->in_function && !has_arguments &&
                        text_is(name, guard->functions.items[guard->functions.count - 1]);
    if (calls_itself && guard->function_has_forked)
        return refuse(guard, "a fork bomb", "It would use up the sandbox's processes");
    guard->function_has_forked = calls_itself && (ended_by == '|' || ended_by == '&');
    return 0;
}

static int visit(void *owner, const struct shell_command *command) {
    struct guard *guard = owner;
    char *const *words = command->words->items;
    if (command->is_definition) {
        note_definition(guard, words[command->words->count - 1]);
        return 0;
    }
    if (text_is(words[0], "function") && words[1]) {
        note_definition(guard, words[1]);
        words += 2;
    }
    if (!*(words = skip_to_program(words)))
        return 0;
    if (text_is(*words, "}"))
        guard->in_function = false;
    if (strings_have(&guard->functions, *words))
        return check_call(guard, *words, words[1], command->ended_by);
    guard->function_has_forked = false;
    return check_program(guard, path_name(*words), words + 1);
}

int guard_check(const char *command, struct error *err) {
    struct guard guard = { .err = err };
    int result = check_script(&guard, command);
    strings_free(&guard.functions);
    return result;
}
