#include "runner/jobs/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/frame.h"
#include "runner/app/app.h"
#include "runner/app/user.h"

// What a job's shell is started with: its program, arguments and variables.

// Owned strings, in the form that execve takes.
struct words {
    char **items;
    size_t count;
};

struct launch {
    const char *program; // NULL if there is no shell
    char *directory;
    struct words arguments, variables;
};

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

// `home` is HOME unless the request sets that, and may be NULL. A command in the app gets none of
// the runner's own variables.
static void launch_prepare(struct launch *launch, struct wire_view request, const char *home) {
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

static void launch_free(struct launch *launch) {
    free(launch->directory);
    free_words(&launch->arguments);
    free_words(&launch->variables);
}

// Written by the shell's process before it execs, while it still shares our memory.
static const char *volatile failed_to;
static volatile int failed_errno;
static const char entering[] = "enter the cwd";

static int limit(int resource, int64_t soft, int64_t grace) {
    struct rlimit bounds = { (rlim_t)soft, (rlim_t)(soft + grace) };
    return soft > 0 ? setrlimit(resource, &bounds) : 0;
}

// Otherwise the job could not open /dev/stdout.
static void give_stdio(struct wire_view request, uid_t uid) {
    for (int fd = wire_number(request, TAG_CLOSE_STDIN) ? 1 : 0; fd < 3; fd++)
        (void)!fchown(fd, uid, (gid_t)-1);
}

// Raw calls, because libc's wrappers touch memory that we still share with our parent.
static int change_user(struct wire_view request) {
    long uid = wire_number(request, TAG_UID), gid = wire_number(request, TAG_GID);
    if (!wire_has(request, TAG_UID) || (uid == getuid() && gid == getgid()))
        return 0;
    give_stdio(request, (uid_t)uid);
    gid_t groups[USER_MAX_GROUPS];
    size_t count = 0;
    wire_each (group, request, TAG_GROUP) {
        char number[16] = "";
        memcpy(number, group.data, group.length < sizeof number ? group.length : 0);
        if (count < USER_MAX_GROUPS)
            groups[count++] = (gid_t)strtoul(number, NULL, 10);
    }
    return syscall(SYS_setgroups, count, groups) || syscall(SYS_setgid, gid) ||
                   syscall(SYS_setuid, uid)
               ? -1
               : 0;
}

// `user` is NULL outside the app. Returns what could not be done.
static const char *become_shell(const struct launch *launch, const struct user *user,
                                struct wire_view request, const int stdio[3],
                                const struct recorder *recorder) {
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
    if (user)
        give_stdio(request, user->uid);
    if ((user ? user_become(user, request) : change_user(request)) < 0)
        return "change the user of";
    if (recorder_enter(recorder) < 0)
        return "record";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(launch->program, launch->arguments.items, launch->variables.items);
    return "run the image's shell for";
}

static int explain(const char *failure, const struct launch *launch, struct problem *problem) {
    problem_explain_errno(problem, failure,
                          failure == entering ? launch->directory : "the command");
    // Here NOT_FOUND would mean that there is no such job.
    if (problem->kind == PROBLEM_NOT_FOUND)
        problem->kind = PROBLEM_INVALID;
    return -1;
}

static pid_t start(const struct launch *launch, struct wire_view request, const int stdio[3],
                   const struct recorder *recorder, struct problem *problem) {
    if (!launch->program)
        return problem_set(
            problem, PROBLEM_INVALID,
            "the sandbox's image has no /bin/sh; choose another with the label sandbox.image");
    failed_to = NULL;
    // NOLINTBEGIN(*vfork,*Vfork): the keeper has nothing else to do, and this halves a job's cost
    pid_t shell = vfork();
    if (shell == 0) {
        failed_to = become_shell(launch, NULL, request, stdio, recorder);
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
    return explain(failed_to ? failed_to : "start", launch, problem);
}

// Returns only after a failure.
static void become_shell_in_app(struct wire_view request, const int stdio[3],
                                const struct recorder *recorder, struct problem *problem) {
    struct user user;
    struct launch launch;
    if (app_enter(problem) < 0 || user_find(&user, request, problem) < 0)
        return;
    launch_prepare(&launch, request, user.home);
    if (launch.program) {
        explain(become_shell(&launch, &user, request, stdio, recorder), &launch, problem);
        return;
    }
    problem_format(problem, PROBLEM_INVALID,
                   "the app's image has no shell, so no command can run in it");
    problem->advice = WIRE_ADVICE_USE_DEBUGGER;
}

// The app's files can make any step block, so all are taken by a child, which a time limit can
// kill.
static pid_t start_in_app(struct wire_view request, const int stdio[3],
                          const struct recorder *recorder, struct problem *problem) {
    int ends[2] = { -1, -1 };
    pid_t shell = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (shell == 0) {
        become_shell_in_app(request, stdio, recorder, problem);
        (void)!write(ends[1], problem, sizeof *problem);
        _exit(127);
    }
    auto_fd failures = ends[0];
    descriptor_close(&ends[1]);
    if (shell < 0)
        return problem_from_errno(problem, "start", "the command");
    if (read(failures, problem, sizeof *problem) != sizeof *problem)
        return shell;
    waitpid(shell, NULL, 0);
    return -1;
}

static const char *home_of(struct wire_view request) {
    if (!wire_has(request, TAG_UID))
        return NULL;
    const struct passwd *account = getpwuid((uid_t)wire_number(request, TAG_UID));
    return account && access(account->pw_dir, F_OK) == 0 ? account->pw_dir : "/tmp";
}

pid_t spawn_shell(struct wire_view request, const int stdio[3], const struct recorder *recorder,
                  struct problem *problem) {
    if (wire_number(request, TAG_IN_APP))
        return start_in_app(request, stdio, recorder, problem);
    struct launch launch;
    launch_prepare(&launch, request, home_of(request));
    pid_t shell = start(&launch, request, stdio, recorder, problem);
    launch_free(&launch);
    return shell;
}
