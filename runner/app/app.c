#include "runner/app/app.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/paths.h"
#include "runner/core/loop.h"
#include "runner/core/procfs.h"

enum { PIDFD_OPEN = 434 }; // the same on every architecture, and missing from older headers

static pid_t pid;
static char root[32];
static int exit_notice = -1;
static bool has_ended;
static int64_t signalled_us;

int app_open_exit_notice(void) {
    return (int)syscall(PIDFD_OPEN, pid, 0);
}

void app_open(void) {
    char text[16];
    descriptor_read_text(PATH_APP_PID, text, sizeof text);
    if (!(pid = (pid_t)strtol(text, NULL, 10)))
        return;
    snprintf(root, sizeof root, "/proc/%d/root", pid);
    setenv("APP_PID", text, true);
    setenv("APP_ROOT", root, true);
    // The kernel ends us with a namespace's first process, but not with one among the host's.
    if (pid != 1)
        exit_notice = app_open_exit_notice();
}

pid_t app_pid(void) {
    return pid;
}

const char *app_root(void) {
    return root;
}

static void on_exit_notice(void *unused) {
    has_ended = true;
}

void app_turn(void) {
    loop_watch(&exit_notice, POLLIN, on_exit_notice, NULL);
}

bool app_has_ended(void) {
    return has_ended;
}

static int check_is_debugger(struct problem *problem) {
    return pid ? 0 : problem_set(problem, PROBLEM_FAILED, "this container is no debugger");
}

// A server may have shut itself into a folder, as HAProxy does. The container's root is above that.
static int climb_to_top(void) {
    struct stat here, above;
    while (stat(".", &here) == 0 && stat("..", &above) == 0) {
        if (here.st_dev == above.st_dev && here.st_ino == above.st_ino)
            return 0;
        if (chdir("..") < 0)
            break;
    }
    return -1;
}

int app_enter(struct problem *problem) {
    if (check_is_debugger(problem) < 0)
        return -1;
    if (chdir(root) == 0 && climb_to_top() == 0 && chroot(".") == 0)
        return 0;
    problem_explain_errno(problem, "enter", "the app");
    problem->kind = PROBLEM_FAILED; // not the fault of any path that the caller named
    return -1;
}

int app_enter_if_asked(struct wire_view request, struct problem *problem) {
    return wire_number(request, TAG_IN_APP) ? app_enter(problem) : 0;
}

static bool is_in_signal_set(const char *status, const char *key, int signal) {
    const char *line = strstr(status, key);
    return line && strtoull(line + strlen(key), NULL, 16) >> (signal - 1) & 1;
}

int app_signal(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    int signal = (int)wire_count(request, TAG_SIGNAL, _NSIG - 1);
    char status[4096];
    if (check_is_debugger(problem) < 0)
        return -1;
    procfs_read(pid, "status", status, sizeof status);
    if (kill(pid, signal) < 0)
        return problem_from_errno(problem, "signal", "the app");
    struct timeval now;
    gettimeofday(&now, NULL);
    signalled_us = now.tv_sec * INT64_C(1000000) + now.tv_usec;
    wire_put_number(reply, TAG_HANDLED,
                    signal && (is_in_signal_set(status, "\nSigCgt:", signal) ||
                               is_in_signal_set(status, "\nSigBlk:", signal)));
    return 0;
}

int64_t app_signalled_us(void) {
    return signalled_us;
}
