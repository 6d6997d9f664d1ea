#include "runner/jobs/jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/budget.h"
#include "runner/app/app.h"
#include "runner/core/spool_news.h"
#include "runner/jobs/copy.h"
#include "runner/jobs/keeper.h"
#include "runner/jobs/oom.h"
#include "runner/jobs/proctree.h"

enum {
    MAX_ALIVE_PER_KEY = 64,
    MAX_FINISHED = 64,
    MAX_FINISHED_BYTES = 16 << 20,
    KEPT_COMMAND = 200,
    KILL_AGAIN_MS = 20,
    LASTING_MS = 250,
};

static struct job *jobs;
static int news[2];
static size_t finished_budget;

int jobs_open(void) {
    oom_open();
    // What is kept counts against the sandbox's memory, most of which must be left to the jobs.
    size_t share = (size_t)(oom_memory_limit() / 8);
    finished_budget = share < MAX_FINISHED_BYTES ? share : MAX_FINISHED_BYTES;
    output_set_share(share);
    return pipe2(news, O_CLOEXEC) < 0 ? -1 : fcntl(news[0], F_SETFL, O_NONBLOCK);
}

struct job *jobs_newest(void) {
    return jobs;
}

bool job_is_alive(const struct job *job) {
    return job->keeper && (!job->exited || job->has_children);
}

static size_t count_alive(const char *owner) {
    size_t count = 0;
    for (const struct job *job = jobs; job; job = job->next)
        count += job_is_alive(job) && (!owner || strcmp(job->owner, owner) == 0);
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
    size_t own = count_alive(job->owner);
    if (budget_fits(MAX_ALIVE_PER_KEY, own + 1, count_alive(NULL) - own))
        return 0;
    problem_format(problem, PROBLEM_TOO_MANY,
                   "this key has its share of jobs in this sandbox: %d for one key, or fewer when "
                   "many run jobs",
                   MAX_ALIVE_PER_KEY);
    problem->advice = WIRE_ADVICE_END_JOBS;
    return -1;
}

static int launch(struct job *job, const struct wire_frame *request, struct problem *problem) {
    int theirs[3];
    int result = stdio_open(&job->stdio, request->fields, theirs, problem);
    job->stdio.out[0].output.owner = job->stdio.out[1].output.owner = job->owner;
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
        .command = copy_start(request, wire_has(request, TAG_TEXT) ? TAG_TEXT : TAG_COMMAND),
        .attached = wire_number(request, TAG_LOSSLESS) ? outbox : NULL,
        .is_copy = frame->type != WIRE_START && frame->type != WIRE_FORWARD,
        .is_recorded = wire_has(request, TAG_RECORD),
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

int jobs_kill(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    int64_t alive = 0;
    for (struct job *job = jobs; job; job = job->next) {
        bool is_named = !wire_has(request, TAG_OWNER);
        wire_each (owner, request, TAG_OWNER)
            is_named |= wire_is(owner, job->owner);
        if (is_named && job_is_alive(job))
            begin_killing(job);
        alive += is_named && job_is_alive(job);
    }
    wire_put_number(reply, TAG_RUNNING, alive);
    return 0;
}

void job_stop_for_disk(struct job *job) {
    job->disk_full = true;
    if (job->is_copy && !job->failure && (job->failure = malloc(sizeof *job->failure)))
        problem_format(job->failure, PROBLEM_TOO_LARGE,
                       "the copy was stopped before it filled the disk; make room first");
    if (!job->is_copy)
        proctree_signal(job->keeper, SIGKILL);
    begin_killing(job);
}

// A job must never take the loss of its writer for the end of its input, and commit half of it.
static void detach(struct job *job) {
    job->attached = NULL;
    if (job->exited)
        stdio_close_input(&job->stdio);
    else if (stdio_awaits_input(&job->stdio))
        begin_killing(job);
    stdio_detach(&job->stdio);
}

int job_act(struct job *job, struct wire_view request, struct problem *problem) {
    if (wire_number(request, TAG_KILL))
        begin_killing(job);
    if (wire_number(request, TAG_DETACH))
        detach(job);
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
    } else if (item->what == KEEPER_SEALED) {
        job->sealed = job->exited ? job->sealed : item->sealed;
        spool_news_note();
    } else if (item->what == KEEPER_RECORDING && item->sealed.has_news) {
        spool_news_note();
    } else if (item->what == KEEPER_RECORDING) {
        int64_t count = job->refusal.count;
        job->refusal = item->sealed.refusal;
        job->refusal.count = count + 1;
        job->has_untold_refusal = true;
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
    if (WIFSIGNALED(status)) {
        proctree_kill_orphans();
        job->sealed.gap = job->is_recorded && !job->exited ? GAP_INTERRUPTED : job->sealed.gap;
        spool_news_note();
    }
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

// Each further lasting job of a key gets less of the CPU, so that together they weigh about as
// much as three jobs, however many they are.
static void share_cpu(struct job *job) {
    if (job->is_lasting || !job->shell)
        return;
    if (loop_now_ms() < job->started_ms + LASTING_MS) {
        loop_wake_at(job->started_ms + LASTING_MS);
        return;
    }
    int others = 0;
    for (const struct job *other = jobs; other; other = other->next)
        others += other->is_lasting && job_is_alive(other) && strcmp(other->owner, job->owner) == 0;
    if (others)
        setpriority(PRIO_PGRP, (id_t)job->shell, 2 * others);
    job->is_lasting = true;
}

// Since the last time that this was asked.
static bool copy_has_progressed(struct job *job) {
    struct process process;
    if (job->exited || !procfs_read_process(job->shell, &process) ||
        process.cpu_ticks == job->cpu_ticks)
        return false;
    job->cpu_ticks = process.cpu_ticks;
    return true;
}

static void keep_time(struct job *job) {
    int64_t now = loop_now_ms();
    // A tracer that the shell left behind could hold the app frozen.
    bool is_limited = !job->exited || job->may_trace;
    if (is_limited && !job->killing && now >= job->deadline_ms) {
        job->timed_out = true;
        begin_killing(job);
    }
    if (job->killing && now >= job->kill_ms && job->is_copy && copy_has_progressed(job))
        job->kill_ms = now + COPY_KILL_GRACE_MS;
    if (job->killing && now >= job->kill_ms) {
        proctree_signal(job->keeper, SIGKILL);
        kill(job->keeper, SIGCONT);
        job->kill_ms = loop_now_ms() + KILL_AGAIN_MS;
    }
    loop_wake_at(job->killing ? job->kill_ms : is_limited ? job->deadline_ms : LOOP_NEVER);
}

static bool is_only_kept(const struct job *job) {
    return !job->keeper && !job->waiters && !job->attached;
}

struct kept {
    size_t count, bytes;
};

// With a NULL owner, of all keys.
static struct kept kept_for(const char *owner) {
    struct kept kept = { 0 };
    for (const struct job *job = jobs; job; job = job->next) {
        if (!is_only_kept(job) || (owner && strcmp(job->owner, owner) != 0))
            continue;
        kept.count++;
        kept.bytes +=
            output_memory(&job->stdio.out[0].output) + output_memory(&job->stdio.out[1].output);
    }
    return kept;
}

// The job that finished first, of the key that keeps the most.
static struct job **find_least_wanted(bool by_bytes) {
    struct job **found = NULL;
    const char *measured = NULL;
    size_t most = 0, held = 0;
    for (struct job **at = &jobs, *job; (job = *at); at = &job->next) {
        if (!is_only_kept(job))
            continue;
        if (!measured || strcmp(measured, job->owner) != 0) {
            struct kept kept = kept_for(measured = job->owner);
            held = by_bytes ? kept.bytes : kept.count;
        }
        if (!found || held > most || (held == most && job->ended_ms <= (*found)->ended_ms)) {
            found = at;
            most = held;
        }
    }
    return found;
}

static void forget_old_jobs(void) {
    for (struct kept all; (all = kept_for(NULL)).count > 1 &&
                          (all.count > MAX_FINISHED || all.bytes > finished_budget);) {
        struct job **at = find_least_wanted(all.bytes > finished_budget), *job = *at;
        *at = job->next;
        job_free(job);
    }
}

void jobs_turn(void) {
    forget_old_jobs();
    keepers_turn();
    loop_watch(&news[0], POLLIN, on_news, NULL);
    for (struct job *job = jobs; job; job = job->next) {
        if (job->keeper) {
            keep_time(job);
            share_cpu(job);
        }
        stdio_turn(&job->stdio);
    }
}
