#include "runner/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// The kernel takes no argument longer than 128 KiB.
enum { NEWS_FD = 3, MAX_PIECE = 120000, MAX_PIECES = WIRE_MAX_COMMAND / MAX_PIECE + 1 };

// Written by the shell's process before it execs, while it still shares our memory.
static const char *volatile failed_to;
static volatile int failed_errno;

static void tell(struct keeper_news news) {
    news.keeper = getpid();
    if (write(NEWS_FD, &news, sizeof news) < 0)
        _exit(1);
}

static _Noreturn void give_up(const char *verb, const char *what) {
    struct keeper_news news = { .what = KEEPER_FAILED };
    problem_explain_errno(&news.problem, verb, what);
    // Here NOT_FOUND would mean that there is no such job.
    if (news.problem.kind == PROBLEM_NOT_FOUND)
        news.problem.kind = PROBLEM_INVALID;
    tell(news);
    _exit(1);
}

// A command that is too long for one argument goes in several, which the shell joins again.
static void split_command(struct wire_view command, char **argv) {
    static char joiner[32 + 3 * MAX_PIECES];
    *argv++ = "sh";
    *argv++ = "-c";
    *argv++ = "--";
    if (command.length <= MAX_PIECE) {
        *argv = wire_copy(command);
        return;
    }
    *argv++ = joiner;
    *argv++ = "sh";
    int used = sprintf(joiner, "eval \"set --;");
    for (size_t at = 0; at < command.length; at += MAX_PIECE) {
        size_t left = command.length - at;
        *argv++ =
            wire_copy((struct wire_view){ command.data + at, left < MAX_PIECE ? left : MAX_PIECE });
        used += sprintf(joiner + used, "$%zu", at / MAX_PIECE + 1);
    }
    sprintf(joiner + used, "\"");
}

static void set_environment(struct wire_view request) {
    if (wire_has(request, TAG_UID)) {
        uid_t uid = (uid_t)wire_number(request, TAG_UID);
        const struct passwd *account = getpwuid(uid);
        setenv("HOME", account && access(account->pw_dir, F_OK) == 0 ? account->pw_dir : "/tmp", 1);
        // Otherwise the job could not open /dev/stdout.
        for (int fd = wire_number(request, TAG_CLOSE_STDIN) ? 1 : 0; fd < 3; fd++)
            (void)!fchown(fd, uid, (gid_t)-1);
    }
    wire_each (variable, request, TAG_ENV)
        putenv(wire_copy(variable));
}

static int limit(int resource, int64_t soft, int64_t grace) {
    return soft > 0 ? setrlimit(resource, &(struct rlimit){ (rlim_t)soft, (rlim_t)(soft + grace) })
                    : 0;
}

// Raw calls, because libc's wrappers touch memory that we still share with the keeper.
static int change_user(struct wire_view request) {
    long uid = wire_number(request, TAG_UID), gid = wire_number(request, TAG_GID);
    if (!wire_has(request, TAG_UID) || (uid == getuid() && gid == getgid()))
        return 0;
    return syscall(SYS_setgroups, 0, NULL) || syscall(SYS_setgid, gid) || syscall(SYS_setuid, uid)
               ? -1
               : 0;
}

// Returns what could not be done.
static const char *become_shell(struct wire_view request, char **argv) {
    setsid();
    if (wire_number(request, TAG_TERMINAL))
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    // When memory runs out, the kernel is to pick a job and spare the runner.
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", 4);
    if (limit(RLIMIT_DATA, wire_count(request, TAG_MAX_MEMORY, INT64_MAX), 0) < 0 ||
        limit(RLIMIT_CPU, wire_count(request, TAG_MAX_CPU, INT32_MAX), 1) < 0)
        return "set the limits of";
    if (change_user(request) < 0)
        return "change the user of";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    argv[0] = "bash";
    execv("/bin/bash", argv);
    execv("/usr/bin/bash", argv);
    argv[0] = "sh";
    execv("/bin/sh", argv);
    return "run /bin/sh for";
}

static pid_t start_shell(struct wire_view request) {
    static char *argv[6 + MAX_PIECES];
    split_command(wire_get(request, TAG_COMMAND), argv);
    // NOLINTBEGIN(*vfork,*Vfork): the keeper has nothing else to do, and this halves a job's cost
    pid_t shell = vfork();
    if (shell == 0) {
        failed_to = become_shell(request, argv);
        failed_errno = errno;
        _exit(127);
    }
    // NOLINTEND(*vfork,*Vfork)
    if (failed_to)
        errno = failed_errno;
    if (shell < 0 || failed_to)
        give_up(failed_to ? failed_to : "start", "the command");
    return shell;
}

static bool has_children(void) {
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

static _Noreturn void keep(struct wire_view request) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "sidebox-job");
    set_environment(request);
    char *directory = wire_text(request, TAG_CWD);
    if (*directory && chdir(directory) < 0)
        give_up("enter the cwd", directory);
    free(directory);

    pid_t shell = start_shell(request);
    for (int fd = 0; fd < NEWS_FD; fd++)
        close(fd);
    tell((struct keeper_news){ .what = KEEPER_STARTED, .shell = shell });
    int status;
    for (pid_t pid; (pid = wait(&status)) > 0;)
        if (pid == shell)
            tell((struct keeper_news){
                .what = KEEPER_EXITED, .status = status, .has_children = has_children() });
    _exit(0);
}

pid_t keeper_start(struct wire_view request, const int stdio[3], int news) {
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    dup3(news, NEWS_FD, O_CLOEXEC);
    loop_close_from(NEWS_FD + 1);
    keep(request);
}
