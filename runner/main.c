// `runner serve [IDLE_SECONDS]` is a sandbox's first process, and `runner link` is what a gateway
// execs. With a virtual machine, `runner machine` is the container's first process, `runner boot`
// is the guest's, and that starts `runner guest` to serve the requests.
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/wire/paths.h"
#include "common/wire/vm.h"
#include "runner/app/app.h"
#include "runner/chores/chore.h"
#include "runner/core/links.h"
#include "runner/core/spool_news.h"
#include "runner/jobs/disks.h"
#include "runner/jobs/jobs.h"
#include "runner/jobs/proctree.h"
#include "runner/jobs/waits.h"
#include "runner/network.h"
#include "runner/record/trial.h"
#include "runner/requests.h"
#include "runner/tasks/changes.h"
#include "runner/tasks/tasks.h"
#include "runner/vm/guest/channels.h"
#include "runner/vm/guest/init.h"
#include "runner/vm/host/machine.h"
#include "runner/vm/host/route.h"
#include "runner/vm/layout.h"
#include "runner/vm/relay.h"
#include "runner/watch.h"

enum { LONGEST_END_MS = 1500, AFTER_VISIT_MS = 50, LONGEST_UNCOLLECTED_MS = 24 * 3600 * 1000 };

static int signals = -1;
static bool is_stopping;
static const struct link_handlers serving = { requests_greet, requests_handle, requests_drop_link,
                                              .find_stdin = requests_find_stdin };

// The Engine's signal has no sender, except among the host's processes. An app's first process may
// signal all the others and wait for them, but a job's `pkill -f` must not end every other job.
static bool is_asked_to_stop(pid_t sender) {
    return !sender || app_pid() > 1 || (app_pid() && (sender == app_pid() || !jobs_any_alive()));
}

static void on_signal(void *unused) {
    struct signalfd_siginfo info[4];
    ssize_t got = read(signals, info, sizeof info);
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *info; i++)
        is_stopping |= info[i].ssi_signo == SIGTERM && is_asked_to_stop((pid_t)info[i].ssi_pid);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        jobs_note_reaped(pid, status);
        tasks_note_reaped(pid);
        machine_note_reaped(pid, status);
    }
}

static int catch_signals(void) {
    sigset_t blocked, caught;
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigemptyset(&caught);
    sigaddset(&caught, SIGCHLD);
    sigaddset(&caught, SIGTERM);
    return signals = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool has_idled(int64_t idle_ms) {
    static int64_t last_job_ms;
    static bool had_jobs = true;
    if (had_jobs)
        last_job_ms = loop_now_ms();
    had_jobs = jobs_any_alive();
    int64_t since = requests_last_ms() > last_job_ms ? requests_last_ms() : last_job_ms;
    // Its spool would go with it. The gateway that collects that makes a request.
    if (loop_now_ms() >= since + idle_ms && changes_are_waiting())
        idle_ms += LONGEST_UNCOLLECTED_MS;
    loop_wake_at(since + idle_ms);
    return loop_now_ms() >= since + idle_ms;
}

// What a debugger leaves behind becomes the app's, and stays a zombie if the app does not reap.
static void reap_all(void) {
    for (int64_t end = loop_now_ms() + LONGEST_END_MS; loop_now_ms() < end; usleep(1000)) {
        proctree_signal(getpid(), SIGKILL);
        pid_t pid;
        while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        if (pid < 0)
            return;
    }
}

static int complain(void) {
    perror("sidebox runner");
    return 1;
}

static bool must_end(void) {
    return is_stopping || network_is_lost() || app_has_ended() || watch_has_fired();
}

static void await_events(void) {
    network_turn();
    app_turn();
    watch_turn();
    loop_watch(&signals, POLLIN, on_signal, NULL);
    loop_wait();
}

static int serve(int64_t idle_ms, bool is_guest) {
    if (catch_signals() < 0 || jobs_open() < 0 ||
        (is_guest ? channels_open : links_open)(serving) < 0)
        return complain();
    requests_open(trial_run());
    if (!is_guest)
        network_open();
    watch_open();
    if (changes_are_waiting())
        spool_news_note();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    while (!must_end()) {
        disks_turn();
        jobs_turn();
        waits_turn();
        tasks_turn();
        (is_guest ? channels_turn : links_turn)();
        if (idle_ms > 0 && has_idled(watch_has_visited() ? AFTER_VISIT_MS : idle_ms))
            break;
        await_events();
    }
    // The kernel closes our end of each stdin before it kills the jobs, so they could see an end.
    if (app_pid())
        reap_all();
    else
        kill(-1, SIGKILL);
    if (is_guest)
        relay_say_goodbye();
    return 0;
}

// Gateways' connections wait in the socket's queue until the guest has booted.
static int host_machine(char **options) {
    if (catch_signals() < 0 || links_open(route_open(serving)) < 0)
        return complain();
    network_open();
    watch_open();
    machine_open(options);

    while (!must_end() && !machine_has_ended()) {
        disks_turn();
        machine_turn();
        tasks_turn();
        route_turn();
        if (machine_has_booted())
            links_turn();
        relay_turn();
        await_events();
    }
    return machine_exit_status();
}

// A container that may not change its user is one that must gain no privileges. Docker from the
// snap cannot start a container with the option that says so.
static void forbid_new_privileges_if_locked(void) {
    enum { CAP_SETUID = 7 };
    if (prctl(PR_CAPBSET_READ, CAP_SETUID, 0, 0, 0) == 0)
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

int main(int argc, char **argv) {
    forbid_new_privileges_if_locked();
    const char *command = argc >= 2 ? argv[1] : "";
    if (strcmp(command, "link") == 0)
        return links_lend_stdio();
    if (strcmp(command, "chore") == 0 && getpid() == 1)
        return chore_run();
    // Anywhere else it would take over the real runner's socket. A debugger starts only once.
    app_open();
    bool is_first = app_pid() ? access(PATH_SOCKET, F_OK) < 0 : getpid() == 1;
    bool is_guest = strcmp(command, CHANNELS_COMMAND) == 0;
    if (is_first && (is_guest || strcmp(command, "serve") == 0))
        return serve(argc > 2 ? strtoll(argv[2], NULL, 10) * 1000 : 0, is_guest);
    if (is_first && strcmp(command, VM_COMMAND) == 0)
        return host_machine(argv + 2);
    if (is_first && strcmp(command, VM_GUEST_COMMAND) == 0)
        init_run();
    fputs("This is the first process of a sidebox sandbox; it is not run by hand.\n", stderr);
    return 2;
}
