// What a gateway sends, through the runner's real handling of jobs, streams and waits.
// No process is started or signalled: the functions that would do so are replaced here.
#include <signal.h>
#include <unistd.h>

#include "runner/jobs/jobs.h"
#include "runner/jobs/keeper.h"
#include "runner/jobs/proctree.h"
#include "runner/jobs/waits.h"
#include "runner/requests.h"
#include "runner/tasks/changes.h"
#include "runner/tasks/files.h"
#include "runner/tasks/listeners.h"
#include "runner/tasks/probe.h"
#include "runner/tasks/survey.h"
#include "tests/fuzz/fuzz.h"

// The job prints its own command. Its keeper is this process, to which SIGCONT does nothing.
pid_t keeper_start(const struct wire_frame *request, const int stdio[3], int news) {
    struct wire_view command = wire_get(request->fields, TAG_COMMAND);
    struct keeper_news started = { getpid(), KEEPER_STARTED, getpid() };
    (void)!write(stdio[1 + command.length % 2], command.data, MIN(command.length, 3000));
    (void)!write(news, &started, sizeof started);
    return getpid();
}

void keeper_release(pid_t pid) {
}

void keeper_note_reaped(pid_t pid) {
}

void keepers_turn(void) {
}

void proctree_kill_orphans(void) {
}

void proctree_signal(pid_t ancestor, int signal) {
}

int task_start(struct sender sender, task_work *work, const struct wire_frame *request,
               struct problem *problem) {
    return problem_set(problem, PROBLEM_FAILED, "no task runs here");
}

void tasks_forget(struct sender sender) {
}

static int no_work(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    return -1;
}

task_work files_read __attribute__((alias("no_work"))),
    files_write __attribute__((alias("no_work"))), probe_run __attribute__((alias("no_work"))),
    survey_run __attribute__((alias("no_work"))), listeners_list __attribute__((alias("no_work"))),
    proctree_list __attribute__((alias("no_work"))), changes_list __attribute__((alias("no_work")));

static void turn(void) {
    jobs_turn();
    waits_turn();
    loop_wake_at(0);
    loop_wait();
}

static bool has_keeper(void) {
    for (const struct job *job = jobs_newest(); job; job = job->next)
        if (job->keeper)
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    static bool is_open;
    if (!is_open)
        is_open = signal(SIGPIPE, SIG_IGN) != SIG_ERR && jobs_open() == 0;
    struct backlog outbox = { 0 };
    struct wire_frame frame;
    for (long used; (used = wire_read_frame(data, size, WIRE_MAX_REQUEST, &frame)) > 0;
         data += used, size -= (size_t)used) {
        requests_handle((struct sender){ &outbox, frame.number }, &frame);
        turn();
    }
    while (has_keeper())
        jobs_note_reaped(getpid(), 0);
    turn();
    requests_drop_link(&outbox);
    // All that the runner wrote is whole frames.
    struct wire_view written = wire_written(&outbox.bytes);
    for (long used; written.length;
         written = (struct wire_view){ written.data + used, written.length - (size_t)used }) {
        used = wire_read_frame(written.data, written.length, WIRE_MAX_REPLY, &frame);
        assert(used > 0);
    }
    wire_free(&outbox.bytes);
    return 0;
}
