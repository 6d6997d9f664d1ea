#include "runner/jobs/jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/app/app.h"
#include "runner/jobs/copy.h"
#include "runner/jobs/keeper.h"
#include "runner/jobs/oom.h"
#include "runner/jobs/proctree.h"

enum {
    MAX_ALIVE = 128,
    MAX_ALIVE_PER_KEY = 64,
    MAX_FINISHED = 64,
    MAX_FINISHED_BYTES = 16 << 20,
    KEPT_COMMAND = 200,
    KILL_AGAIN_MS = 20,
};

static struct job *jobs;
static int news[2];
static size_t finished_budget;

int jobs_open(void) {
    oom_open();
    // What is kept counts against the sandbox's memory, most of which must be left to the jobs.
    size_t share = (size_t)(oom_memory_limit() / 8);
    finished_budget = share < MAX_FINISHED_BYTES ? share : MAX_FINISHED_BYTES;
    output_set_budget(2 * share);
    return pipe2(news, O_CLOEXEC) < 0 ? -1 : fcntl(news[0], F_SETFL, O_NONBLOCK);
}

struct job *jobs_newest(void) {
    return jobs;
}

static size_t count_alive(const char *owner) {
    size_t count = 0;
    for (const struct job *job = jobs; job; job = job->next)
        count += job->keeper && (!job->exited || job->has_children) &&
                 (!owner || strcmp(job->owner, owner) == 0);
    return count;
}

bool jobs_any_alive(void) {
    return count_alive(NULL) > 0;
}

static void job_free(struct job *job) {
    stdio_free(&job->stdio);
    free(job->id);
    free(job->owner);
    free(job->command);
    free(job->failure);
    free(job);
}

static char *copy_start(struct wire_view request, enum wire_tag tag) {
    struct wire_view value = wire_get(request, tag);
    value.length = value.length < KEPT_COMMAND ? value.length : KEPT_COMMAND;
    return wire_copy(value);
}

static int check_limits(const struct job *job, struct wire_view request, struct problem *problem) {
    if (wire_get(request, TAG_COMMAND).length > WIRE_MAX_COMMAND)
        return problem_set(problem, PROBLEM_TOO_LARGE, "the command is over 1 MiB; use stdin");
    if (count_alive(NULL) < MAX_ALIVE && count_alive(job->owner) < MAX_ALIVE_PER_KEY)
        return 0;
    problem_format(problem, PROBLEM_TOO_MANY,
                   "a sandbox runs at most %d jobs at once, and %d for one key", MAX_ALIVE,
                   MAX_ALIVE_PER_KEY);
    problem->advice = WIRE_ADVICE_END_JOBS;
    return -1;
}

static int launch(struct job *job, const struct wire_frame *request, struct problem *problem) {
    int theirs[3];
    int result = stdio_open(&job->stdio, request->fields, theirs, problem);
    if (result == 0)
        result = check_limits(job, request->fields, problem);
    if (result == 0 && (job->keeper = keeper_start(request, theirs, news[1])) < 0)
        result = problem_from_errno(problem, "start", "the command");
    for (int i = 0; i < 3; i++)
        descriptor_close(&theirs[i]);
    return result;
}

struct job *job_start(const struct wire_frame *frame, const struct backlog *outbox,
                      struct problem *problem) {
    struct wire_view request = frame->fields;
    struct job *job = malloc(sizeof *job);
    if (!job)
        abort();
    int64_t now = loop_now_ms(), timeout = wire_count(request, TAG_TIMEOUT_MS, INT64_MAX / 2);
    *job = (struct job){
        .next = jobs,
        .id = copy_start(request, TAG_JOB),
        .owner = copy_start(request, TAG_OWNER),
        .command = copy_start(request, TAG_COMMAND),
        .attached = wire_number(request, TAG_LOSSLESS) ? outbox : NULL,
        .is_copy = frame->type != WIRE_START,
        .may_trace = app_pid() && !wire_number(request, TAG_IN_APP),
        .started_ms = now,
        .deadline_ms = timeout ? now + timeout : LOOP_NEVER,
        .oom_count_at_start = oom_count(),
    };
    if (launch(job, frame, problem) == 0)
        return jobs = job;
    job_free(job);
    return NULL;
}

struct job *job_find(struct wire_view request, struct problem *problem) {
    char *id = copy_start(request, TAG_JOB);
    struct job *job = jobs;
    while (job && strcmp(job->id, id) != 0)
        job = job->next;
    free(id);
    if (!job)
        problem_format(problem, PROBLEM_NOT_FOUND, "no such job");
    return job;
}

static void begin_killing(struct job *job) {
    if (job->killing || !job->keeper)
        return;
    job->killing = true;
    job->kill_ms = loop_now_ms() + (job->is_copy ? COPY_KILL_GRACE_MS : WIRE_KILL_GRACE_MS);
    if (job->is_copy)
        stdio_close_input(&job->stdio);
    // Until the shell exists there is nobody to tell; note_news then does it.
    if (job->shell) {
        proctree_signal(job->keeper, SIGTERM);
        proctree_signal(job->keeper, SIGCONT);
    }
    kill(job->keeper, SIGCONT);
}

static void detach(struct job *job) {
    job->attached = NULL;
    stdio_detach(&job->stdio);
}

int job_act(struct job *job, struct wire_view request, struct problem *problem) {
    if (wire_number(request, TAG_DETACH))
        detach(job);
    if (wire_number(request, TAG_KILL))
        begin_killing(job);
    return stdio_act(&job->stdio, request, problem);
}

static void note_exit(struct job *job, int status) {
    bool died_of_kill =
        WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == 128 + SIGKILL;
    job->exited = true;
    job->status = status;
    job->ended_ms = loop_now_ms();
    job->oom_killed = oom_claim(job->oom_count_at_start, died_of_kill && !job->killing);
    stdio_note_exit(&job->stdio);
}

static struct job *kept_by(pid_t keeper) {
    struct job *job = jobs;
    while (job && job->keeper != keeper)
        job = job->next;
    return job;
}

static void note_all_gone(struct job *job) {
    job->keeper = 0;
    job->has_children = false;
    stdio_close_input(&job->stdio);
}

static void note_news(struct job *job, const struct keeper_news *item) {
    if (item->what == KEEPER_STARTED) {
        job->shell = item->shell;
        if (job->killing)
            proctree_signal(job->keeper, SIGTERM);
    } else if (item->what == KEEPER_EXITED) {
        job->has_children = item->has_children;
        note_exit(job, item->status);
        if (!job->has_children) {
            keeper_release(job->keeper);
            note_all_gone(job);
        }
    } else if (!job->failure && (job->failure = malloc(sizeof *job->failure))) {
        *job->failure = item->problem;
        note_exit(job, 127 << 8);
        detach(job); // its reader gets the failure, and then has nothing to come back for
    }
}

static void on_news(void *unused) {
    struct keeper_news item;
    while (read(news[0], &item, sizeof item) == sizeof item) {
        struct job *job = item.keeper > 0 ? kept_by(item.keeper) : NULL;
        if (job)
            note_news(job, &item);
    }
}

void jobs_note_reaped(pid_t pid, int status) {
    on_news(NULL);
    keeper_note_reaped(pid);
    struct job *job = kept_by(pid);
    if (!job)
        return;
    note_all_gone(job);
    // Something killed the keeper. What is left of its job could no longer be tracked.
    if (WIFSIGNALED(status))
        proctree_kill_orphans();
    if (!job->exited)
        note_exit(job, SIGKILL);
}

void jobs_drop_link(const struct backlog *outbox) {
    for (struct job *job = jobs; job; job = job->next)
        if (job->attached == outbox)
            detach(job);
}

bool job_is_finished(const struct job *job) {
    return job->exited && stdio_is_drained(&job->stdio) && !(job->killing && job->keeper);
}

static void keep_time(struct job *job) {
    int64_t now = loop_now_ms();
    // A tracer that the shell left behind could hold the app frozen.
    bool is_limited = !job->exited || job->may_trace;
    if (is_limited && !job->killing && now >= job->deadline_ms) {
        job->timed_out = true;
        begin_killing(job);
    }
    if (job->killing && now >= job->kill_ms) {
        proctree_signal(job->keeper, SIGKILL);
        kill(job->keeper, SIGCONT);
        job->kill_ms = loop_now_ms() + KILL_AGAIN_MS;
    }
    loop_wake_at(job->killing ? job->kill_ms : is_limited ? job->deadline_ms : LOOP_NEVER);
}

// Keeps the jobs that finished last, whenever they started.
static void forget_old_jobs(void) {
    for (;;) {
        size_t count = 0, bytes = 0;
        struct job **oldest = NULL;
        for (struct job **at = &jobs, *job; (job = *at); at = &job->next) {
            if (job->keeper || job->waiters || job->attached)
                continue;
            count++;
            bytes +=
                output_memory(&job->stdio.out[0].output) + output_memory(&job->stdio.out[1].output);
            if (!oldest || job->ended_ms <= (*oldest)->ended_ms)
                oldest = at;
        }
        if (count <= 1 || (count <= MAX_FINISHED && bytes <= finished_budget))
            return;
        struct job *job = *oldest;
        *oldest = job->next;
        job_free(job);
    }
}

void jobs_turn(void) {
    forget_old_jobs();
    keepers_turn();
    loop_watch(&news[0], POLLIN, on_news, NULL);
    for (struct job *job = jobs; job; job = job->next) {
        if (job->keeper)
            keep_time(job);
        stdio_turn(&job->stdio);
    }
}
