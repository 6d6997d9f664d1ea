#include "runner/jobs/spawn.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// The kernel takes no argument longer than 128 KiB.
enum { MAX_PIECE = 120000 };

// Owned strings, in the form that execve takes.
struct words {
    char **items;
    size_t count;
};

struct launch {
    const char *program;
    char *directory;
    struct words arguments, variables;
};

// Written by the shell's process before it execs, while it still shares our memory.
static const char *volatile failed_to;
static volatile int failed_errno;
static const char entering[] = "enter the cwd";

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

static void add_variables(struct launch *launch, struct wire_view request) {
    // With no SHELL, bash looks its user up, which takes a fifth of a short command's time.
    set_named(&launch->variables, "SHELL", launch->program);
    for (char **inherited = environ; *inherited; inherited++)
        set_variable(&launch->variables, strdup(*inherited));
    if (wire_has(request, TAG_UID)) {
        const struct passwd *account = getpwuid((uid_t)wire_number(request, TAG_UID));
        set_named(&launch->variables, "HOME",
                  account && access(account->pw_dir, F_OK) == 0 ? account->pw_dir : "/tmp");
    }
    wire_each (variable, request, TAG_ENV)
        set_variable(&launch->variables, wire_copy(variable));
}

static int limit(int resource, int64_t soft, int64_t grace) {
    struct rlimit bounds = { (rlim_t)soft, (rlim_t)(soft + grace) };
    return soft > 0 ? setrlimit(resource, &bounds) : 0;
}

// Raw calls, because libc's wrappers touch memory that we still share with our parent.
static int change_user(struct wire_view request) {
    long uid = wire_number(request, TAG_UID), gid = wire_number(request, TAG_GID);
    if (!wire_has(request, TAG_UID) || (uid == getuid() && gid == getgid()))
        return 0;
    // Otherwise the job could not open /dev/stdout.
    for (int fd = wire_number(request, TAG_CLOSE_STDIN) ? 1 : 0; fd < 3; fd++)
        (void)!fchown(fd, (uid_t)uid, (gid_t)-1);
    return syscall(SYS_setgroups, 0, NULL) || syscall(SYS_setgid, gid) || syscall(SYS_setuid, uid)
               ? -1
               : 0;
}

// Returns what could not be done.
static const char *become_shell(const struct launch *launch, struct wire_view request,
                                const int stdio[3]) {
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    setsid();
    if (wire_number(request, TAG_TERMINAL))
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    if (*launch->directory && chdir(launch->directory) < 0)
        return entering;
    if (limit(RLIMIT_DATA, wire_count(request, TAG_MAX_MEMORY, INT64_MAX), 0) < 0 ||
        limit(RLIMIT_CPU, wire_count(request, TAG_MAX_CPU, INT32_MAX), 1) < 0)
        return "set the limits of";
    if (change_user(request) < 0)
        return "change the user of";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(launch->program, launch->arguments.items, launch->variables.items);
    return "run the image's /bin/sh for";
}

static pid_t start(const struct launch *launch, struct wire_view request, const int stdio[3],
                   struct problem *problem) {
    failed_to = NULL;
    // NOLINTBEGIN(*vfork,*Vfork): the keeper has nothing else to do, and this halves a job's cost
    pid_t shell = vfork();
    if (shell == 0) {
        failed_to = become_shell(launch, request, stdio);
        failed_errno = errno;
        _exit(127);
    }
    // NOLINTEND(*vfork,*Vfork)
    if (shell > 0 && !failed_to)
        return shell;
    if (failed_to) {
        waitpid(shell, NULL, 0);
        errno = failed_errno;
    }
    problem_explain_errno(problem, failed_to ? failed_to : "start",
                          failed_to == entering ? launch->directory : "the command");
    // Here NOT_FOUND would mean that there is no such job.
    if (problem->kind == PROBLEM_NOT_FOUND)
        problem->kind = PROBLEM_INVALID;
    return -1;
}

pid_t spawn_shell(struct wire_view request, const int stdio[3], struct problem *problem) {
    struct launch launch = {
        .program = access("/bin/bash", X_OK) == 0       ? "/bin/bash"
                   : access("/usr/bin/bash", X_OK) == 0 ? "/usr/bin/bash"
                                                        : "/bin/sh",
        .directory = wire_text(request, TAG_CWD),
    };
    add_command(&launch.arguments, strrchr(launch.program, '/') + 1,
                wire_get(request, TAG_COMMAND));
    add_variables(&launch, request);
    pid_t shell = start(&launch, request, stdio, problem);
    free(launch.directory);
    free_words(&launch.arguments);
    free_words(&launch.variables);
    return shell;
}
