#include "runner/jobs/launch.h"

#include <stdio.h>
#include <unistd.h>

// The kernel takes no argument longer than 128 KiB.
enum { MAX_PIECE = 120000 };

// Takes the word.
static void add_word(struct words *words, char *word) {
    words->items =
        realloc(words->items, (words->count + 2) * sizeof(char *)); // NOLINT(*-realloc-usage)
    if (!words->items || !word)
        abort();
    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

static void free_words(struct words *words) {
    while (words->count)
        free(words->items[--words->count]);
    free(words->items);
}

// A command that is too long for one argument goes in several, which the shell joins again.
static void add_command(struct words *arguments, const char *name, struct wire_view command) {
    add_word(arguments, strdup(name));
    add_word(arguments, strdup("-c"));
    add_word(arguments, strdup("--"));
    if (command.length <= MAX_PIECE) {
        add_word(arguments, wire_copy(command));
        return;
    }
    _Static_assert(WIRE_MAX_COMMAND <= 9 * MAX_PIECE, "nine pieces hold any command");
    add_word(arguments, strdup("eval \"set --;$1$2$3$4$5$6$7$8$9\""));
    add_word(arguments, strdup(name));
    for (size_t at = 0; at < command.length; at += MAX_PIECE) {
        size_t left = command.length - at;
        add_word(arguments, wire_copy((struct wire_view){ command.data + at,
                                                          left < MAX_PIECE ? left : MAX_PIECE }));
    }
}

// Takes NAME=value, which replaces an earlier one of that name.
static void set_variable(struct words *variables, char *variable) {
    add_word(variables, variable);
    for (size_t i = 0; i + 1 < variables->count; i++) {
        if (strncmp(variables->items[i], variable, strcspn(variable, "=") + 1) == 0) {
            free(variables->items[i]);
            variables->items[i] = variable;
            variables->items[--variables->count] = NULL;
        }
    }
}

static void set_named(struct words *variables, const char *name, const char *value) {
    char *variable;
    set_variable(variables, asprintf(&variable, "%s=%s", name, value) < 0 ? NULL : variable);
}

static const char *find_shell(void) {
    // The last is where distroless images keep theirs.
    static const char *const shells[] = { "/bin/bash", "/usr/bin/bash", "/bin/sh", "/busybox/sh" };
    for (size_t i = 0; i < sizeof shells / sizeof *shells; i++)
        if (access(shells[i], X_OK) == 0)
            return shells[i];
    return NULL;
}

static void expand_home(struct launch *launch) {
    char *typed = launch->directory;
    if (strcmp(typed, "~") != 0 && strncmp(typed, "~/", 2) != 0)
        return;
    const char *home = "/";
    for (size_t i = 0; i < launch->variables.count; i++)
        if (strncmp(launch->variables.items[i], "HOME=", 5) == 0)
            home = launch->variables.items[i] + 5;
    if (asprintf(&launch->directory, "%s%s", home, typed + 1) < 0)
        abort();
    free(typed);
}

void launch_prepare(struct launch *launch, struct wire_view request, const char *home) {
    *launch = (struct launch){ find_shell(), wire_text(request, TAG_CWD) };
    if (!launch->program)
        return;
    add_command(&launch->arguments, strrchr(launch->program, '/') + 1,
                wire_get(request, TAG_COMMAND));
    if (!wire_number(request, TAG_IN_APP)) {
        // With no SHELL, bash looks its user up, which takes a fifth of a short command's time.
        set_named(&launch->variables, "SHELL", launch->program);
        // Python holds back what it prints to a pipe, and a time limit would then lose it.
        set_named(&launch->variables, "PYTHONUNBUFFERED", "1");
        for (char **inherited = environ; *inherited; inherited++)
            set_variable(&launch->variables, strdup(*inherited));
    }
    if (home)
        set_named(&launch->variables, "HOME", home);
    wire_each (variable, request, TAG_ENV)
        set_variable(&launch->variables, wire_copy(variable));
    expand_home(launch);
}

void launch_free(struct launch *launch) {
    free(launch->directory);
    free_words(&launch->arguments);
    free_words(&launch->variables);
}
