#include "runner/jobs/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/pins.h"
#include "runner/core/handover.h"
#include "runner/core/loop.h"
#include "runner/jobs/copy.h"
#include "runner/jobs/forward.h"
#include "runner/jobs/proctree.h"
#include "runner/jobs/spawn.h"
#include "runner/record/recorder.h"

enum {
    NEWS_FD = 3,
    ORDERS_FD,
    FIRST_STDIO_FD,
    MAX_ORDER = 16384,
    MAX_REUSABLE = 16,
    IDLE_MS = 1000
};

// The keepers that can be given another job. One leaves when its `orders` is closed.
static struct reusable {
    pid_t pid; // 0 if this place is free
    int orders;
    int64_t idle_since; // 0 while it has a job
} reusables[MAX_REUSABLE];

static void tell(pid_t keeper, struct keeper_news news) {
    news.keeper = keeper;
    if (write(NEWS_FD, &news, sizeof news) < 0)
        _exit(1);
}

static bool has_children(void) {
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

static void tell_sealed(pid_t keeper, struct sealed sealed) {
    if (sealed.has_news || sealed.gap)
        tell(keeper, (struct keeper_news){ .what = KEEPER_SEALED, .sealed = sealed });
}

static void tell_recording(struct sealed so_far) {
    tell(getpid(), (struct keeper_news){ .what = KEEPER_RECORDING, .sealed = so_far });
}

// For the jobs that are the runner's own code.
static pid_t fork_work(const struct wire_frame *request, const int stdio[3],
                       struct problem *problem) {
    pid_t pid = fork();
    if (pid)
        return pid < 0 ? problem_from_errno(problem, "start", "the job") : pid;
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    struct keeper_news news = { .what = KEEPER_FAILED };
    struct journal journal;
    pins_use(request->fields);
    if (journal_open(&journal, request->fields))
        journal_follow_writes(&journal);
    bool has_failed =
        (request->type == WIRE_FORWARD ? forward_run(request->fields, &news.problem)
                                       : copy_run(request, &journal, &news.problem)) < 0;
    struct sealed sealed = seal_journal(&journal);
    tell_sealed(getppid(), sealed);
    if (has_failed)
        sealed_explain(&sealed, &news.problem);
    if (has_failed)
        tell(getppid(), news);
    _exit(has_failed);
}

static void adopt_leftovers(struct recorder *recorder) {
    size_t count;
    auto_wire storage = { 0 };
    struct process *all = procfs_list(&storage, &count);
    for (size_t i = proctree_descendants(all, count, getpid()); i-- > 0;)
        recorder_adopt(recorder, all[i].pid);
}

// Returns whether the shell left nothing behind.
static bool await_shell(struct recorder *recorder, struct keeper_news news) {
    for (pid_t pid; (pid = recorder_wait(recorder, &news.status)) > 0;) {
        if (pid != news.shell)
            continue;
        news.what = KEEPER_EXITED;
        news.has_children = has_children();
        tell_sealed(getpid(), recorder_seal(recorder));
        if (news.has_children && recorder->listener >= 0)
            adopt_leftovers(recorder);
        tell(getpid(), news);
        if (!news.has_children)
            return true;
    }
    tell_sealed(getpid(), recorder_seal(recorder));
    return false;
}

// Returns whether the job ran, and left nothing behind.
static bool keep(const struct wire_frame *request, const int stdio[3]) {
    struct keeper_news news = { 0 };
    struct recorder recorder;
    bool is_command = request->type == WIRE_START;
    recorder_open(&recorder, is_command ? request->fields : (struct wire_view){ 0 },
                  tell_recording);
    news.shell = is_command ? spawn_shell(request->fields, stdio, &recorder, &news.problem)
                            : fork_work(request, stdio, &news.problem);
    for (int i = 0; i < 3; i++)
        close(stdio[i]);
    news.what = news.shell < 0 ? KEEPER_FAILED : KEEPER_STARTED;
    tell(getpid(), news);
    if (news.shell > 0)
        recorder_begin(&recorder);
    bool is_clean = await_shell(&recorder, news);
    recorder_close(&recorder);
    return is_clean;
}

// Moves the descriptors to NEWS_FD and those after it, and closes all the runner's others.
static void keep_only(int *fds, int count) {
    for (int i = 0; i < count; i++)
        fds[i] = fcntl(fds[i], F_DUPFD, NEWS_FD + count);
    for (int i = 0; i < count; i++)
        dup3(fds[i], NEWS_FD + i, O_CLOEXEC);
    loop_close_from(NEWS_FD + count);
}

static _Noreturn void serve(struct wire_frame request) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "sidebox-job");
    // Jobs inherit this, so that when memory runs out the kernel kills them and not the runner.
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", 4);
    descriptor_close(&score);
    static char order[MAX_ORDER];
    int stdio[3] = { FIRST_STDIO_FD, FIRST_STDIO_FD + 1, FIRST_STDIO_FD + 2 };
    for (long length; keep(&request, stdio) &&
                      (length = handover_receive(ORDERS_FD, stdio, 3, order, sizeof order)) > 0;)
        request = (struct wire_frame){ .type = WIRE_START, .fields = { order, (size_t)length } };
    _exit(0);
}

static void dismiss(struct reusable *keeper) {
    if (keeper->pid)
        close(keeper->orders);
    *keeper = (struct reusable){ 0 };
}

static struct reusable *find(pid_t pid) {
    for (struct reusable *keeper = reusables; keeper < reusables + MAX_REUSABLE; keeper++)
        if (keeper->pid == pid)
            return keeper;
    return NULL;
}

static pid_t fork_keeper(const struct wire_frame *request, const int stdio[3], int news) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        keep_only((int[]){ news, ends[1], stdio[0], stdio[1], stdio[2] }, 5);
        serve(*request);
    }
    int cause = errno;
    struct reusable *place = pid > 0 && request->fields.length <= MAX_ORDER ? find(0) : NULL;
    if (place)
        *place = (struct reusable){ pid, ends[0], 0 };
    else
        close(ends[0]);
    close(ends[1]);
    errno = cause;
    return pid;
}

pid_t keeper_start(const struct wire_frame *request, const int stdio[3], int news) {
    for (struct reusable *keeper = reusables; keeper < reusables + MAX_REUSABLE; keeper++) {
        if (keeper->idle_since && request->type == WIRE_START &&
            request->fields.length <= MAX_ORDER &&
            handover_send(keeper->orders, stdio, 3, request->fields)) {
            keeper->idle_since = 0;
            return keeper->pid;
        }
    }
    return fork_keeper(request, stdio, news);
}

void keeper_release(pid_t pid) {
    struct reusable *keeper = find(pid);
    if (keeper)
        keeper->idle_since = loop_now_ms();
}

void keeper_note_reaped(pid_t pid) {
    struct reusable *keeper = find(pid);
    if (keeper)
        dismiss(keeper);
}

void keepers_turn(void) {
    int64_t now = loop_now_ms();
    for (struct reusable *keeper = reusables; keeper < reusables + MAX_REUSABLE; keeper++) {
        if (keeper->idle_since && now >= keeper->idle_since + IDLE_MS)
            dismiss(keeper);
        else if (keeper->idle_since)
            loop_wake_at(keeper->idle_since + IDLE_MS);
    }
}
