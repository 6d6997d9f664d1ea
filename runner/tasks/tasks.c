#include "runner/tasks/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/budget.h"
#include "runner/core/spool_news.h"

enum { MAX_TASKS_PER_KEY = 64, REPLY_FD = 3, READ_AT_ONCE = 64 * 1024, LONGEST_MS = 120000 };

struct task {
    struct task *next;
    struct sender sender; // its outbox is NULL once nobody listens
    pid_t pid;
    int fd;
    int64_t deadline_ms;
    struct wire_out reply;
    struct claim claim;
    bool is_write, is_recorded;
};

static struct task *tasks;
static struct budget budget = { MAX_TASKS_PER_KEY };

static _Noreturn void task_run(task_work *work, struct wire_view request, uint32_t number, int fd) {
    dup3(fd, REPLY_FD, O_CLOEXEC);
    loop_close_from(REPLY_FD + 1);
    struct wire_out reply = { 0 };
    struct problem problem;
    size_t frame = wire_open_frame(&reply, number, WIRE_REPLY);
    if (work(request, &reply, &problem) == 0) {
        wire_close_frame(&reply, frame);
    } else {
        reply.length = 0;
        reply_write_problem(&problem, &reply, number);
    }
    _exit(write(REPLY_FD, reply.data, reply.length) < 0);
}

static int fork_task(struct task *task, task_work *work, struct wire_view request,
                     struct problem *problem) {
    int ends[2] = { -1, -1 };
    task->pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (task->pid == 0)
        task_run(work, request, task->sender.number, ends[1]);
    task->fd = ends[0];
    descriptor_close(&ends[1]);
    if (task->pid < 0)
        return problem_from_errno(problem, "start", "a helper process");
    return fcntl(task->fd, F_SETFL, O_NONBLOCK);
}

static int claim_place(struct task *task, struct wire_view request, struct problem *problem) {
    char *owner = wire_text(request, TAG_OWNER);
    bool has_room = budget_claim(&budget, owner, &task->claim, 1);
    free(owner);
    return has_room ? 0
                    : problem_set(problem, PROBLEM_TOO_MANY,
                                  "this key has its share of reads, writes and probes under way in "
                                  "this sandbox, at most %d; wait for some to end",
                                  MAX_TASKS_PER_KEY);
}

static void task_free(struct task *task) {
    descriptor_close(&task->fd);
    wire_free(&task->reply);
    claim_release(&task->claim);
    free(task);
}

int task_start(struct sender sender, task_work *work, const struct wire_frame *request,
               struct problem *problem) {
    struct task *task = malloc(sizeof *task);
    if (!task)
        abort();
    *task = (struct task){ .next = tasks,
                           .sender = sender,
                           .fd = -1,
                           .is_write = request->type == WIRE_WRITE,
                           .is_recorded = wire_has(request->fields, TAG_RECORD),
                           .deadline_ms = loop_now_ms() +
                                          wire_count(request->fields, TAG_TIMEOUT_MS, LONGEST_MS) };
    if (claim_place(task, request->fields, problem) < 0 ||
        fork_task(task, work, request->fields, problem) < 0) {
        task_free(task);
        return -1;
    }
    tasks = task;
    return 0;
}

static void on_reply(void *owner) {
    struct task *task = owner;
    ssize_t got = read(task->fd, wire_extend(&task->reply, READ_AT_ONCE), READ_AT_ONCE);
    task->reply.length -= READ_AT_ONCE - (got > 0 ? (size_t)got : 0);
    if (got == 0 || (got < 0 && errno != EAGAIN) || task->reply.length > WIRE_MAX_REPLY)
        descriptor_close(&task->fd);
}

static void task_finish(struct task *task) {
    bool late = task->fd >= 0;
    if (late && task->pid)
        kill(task->pid, SIGKILL);
    struct wire_frame frame;
    struct problem problem = {
        late ? PROBLEM_TIMED_OUT : PROBLEM_FAILED,
        "the sandbox's helper process was killed or took too long; try again"
    };
    if (task->sender.outbox &&
        wire_read_frame(task->reply.data, task->reply.length, WIRE_MAX_REPLY, &frame) > 0)
        wire_put_frame(&task->sender.outbox->bytes, task->sender.number, frame.type, frame.fields);
    else if (task->sender.outbox)
        reply_send_problem(&problem, task->sender);
    if (task->is_recorded)
        spool_news_note();
    task_free(task);
}

void tasks_turn(void) {
    for (struct task **at = &tasks, *task; (task = *at);) {
        if (task->fd < 0 || loop_now_ms() >= task->deadline_ms) {
            *at = task->next;
            task_finish(task);
        } else {
            loop_watch(&task->fd, POLLIN, on_reply, task);
            loop_wake_at(task->deadline_ms);
            at = &task->next;
        }
    }
}

void tasks_note_reaped(pid_t pid) {
    for (struct task *task = tasks; task; task = task->next)
        if (task->pid == pid)
            task->pid = 0;
}

void tasks_forget(struct sender sender) {
    for (struct task *task = tasks; task; task = task->next) {
        if (task->sender.outbox != sender.outbox ||
            (sender.number && task->sender.number != sender.number))
            continue;
        task->sender.outbox = NULL;
        if (task->is_write)
            continue;
        task->deadline_ms = 0;
        claim_release(&task->claim);
        loop_wake_at(0);
    }
}
