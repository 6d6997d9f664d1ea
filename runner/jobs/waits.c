#include "runner/jobs/waits.h"

#include <sys/param.h>
#include <sys/wait.h>

// Gateways give each key its share of calls, and so of waits. This is for several full gateways.
enum { MAX_WAITS = 8192 };

struct wait {
    struct wait *next;
    struct sender sender;
    struct job *job;
    enum wire_until until;
    int64_t deadline_ms;
    uint64_t offsets[2];
    size_t most;
    bool with_tail;
};

static struct wait *waits;
static size_t wait_count;

int waits_check_room(struct problem *problem) {
    if (wait_count < MAX_WAITS)
        return 0;
    return problem_set(problem, PROBLEM_TOO_MANY, "%d calls are waiting on this sandbox; try later",
                       MAX_WAITS);
}

void waits_add(struct sender sender, struct job *job, struct wire_view request) {
    struct wait *wait = malloc(sizeof *wait);
    if (!wait)
        abort();
    *wait = (struct wait){
        .next = waits,
        .sender = sender,
        .job = job,
        .until = (enum wire_until)wire_count(request, TAG_UNTIL, UNTIL_NEWS),
        .deadline_ms = loop_now_ms() + wire_count(request, TAG_WAIT_MS, INT64_MAX / 2),
        .offsets = { (uint64_t)wire_count(request, TAG_STDOUT_OFFSET, INT64_MAX),
                     (uint64_t)wire_count(request, TAG_STDERR_OFFSET, INT64_MAX) },
        .most = (size_t)wire_count(request, TAG_MAX, WIRE_MAX_READ),
        .with_tail = wire_number(request, TAG_WITH_TAIL),
    };
    waits = wait;
    wait_count++;
    job->waiters++;
}

static void remove_wait(struct wait **at) {
    struct wait *wait = *at;
    *at = wait->next;
    wait->job->waiters--;
    wait_count--;
    free(wait);
}

void waits_forget(struct sender sender) {
    for (struct wait **at = &waits, *wait; (wait = *at);) {
        if (wait->sender.outbox == sender.outbox &&
            (!sender.number || wait->sender.number == sender.number))
            remove_wait(at);
        else
            at = &wait->next;
    }
}

static uint64_t offset(const struct wait *wait, int outflow) {
    return wait->until == UNTIL_OUTPUT ? wait->job->stdio.out[outflow].taken
                                       : wait->offsets[outflow];
}

static uint64_t unread(const struct wait *wait, int outflow) {
    uint64_t total = wait->job->stdio.out[outflow].output.total;
    return total > offset(wait, outflow) ? total - offset(wait, outflow) : 0;
}

static bool is_met(const struct wait *wait) {
    const struct job *job = wait->job;
    switch (wait->until) {
    case UNTIL_OUTPUT:
        return job_is_finished(job) || job->has_untold_refusal || job->stdio.out[0].held ||
               unread(wait, 0) || unread(wait, 1);
    case UNTIL_ALL_GONE:
        return job_is_finished(job) && !job->keeper;
    case UNTIL_STDIN_TAKEN:
        return !backlog_size(&job->stdio.input);
    case UNTIL_NEWS:
        return (job_is_finished(job) && !job->keeper) || unread(wait, 0) || unread(wait, 1);
    default:
        return job_is_finished(job);
    }
}

static void put_state(const struct job *job, struct wire_out *out) {
    bool finished = job_is_finished(job);
    wire_put_text(out, TAG_JOB, job->id);
    wire_put_number(out, TAG_RUNNING, !finished);
    wire_put_number(out, TAG_TIMED_OUT, job->timed_out);
    wire_put_number(out, TAG_DURATION_MS,
                    (finished ? job->ended_ms : loop_now_ms()) - job->started_ms);
    refusal_write(&job->refusal, out);
    if (!finished)
        return;
    int signal = WIFSIGNALED(job->status) ? WTERMSIG(job->status) : 0;
    wire_put_number(out, TAG_EXIT_CODE, signal ? 128 + signal : WEXITSTATUS(job->status));
    wire_put_number(out, TAG_SIGNAL, signal);
    wire_put_number(out, TAG_OOM_KILLED, job->oom_killed);
    wire_put_number(out, TAG_HAS_CHILDREN, job->has_children);
    sealed_write(&job->sealed, out);
    if (job->disk_full)
        wire_put_number(out, TAG_DISK_FULL, true);
}

// Each stream may have half, and also what the other leaves.
static size_t share(const struct wait *wait, int outflow) {
    size_t half = (wait->most + (size_t)outflow) / 2;
    return wait->most - (unread(wait, !outflow) < half ? unread(wait, !outflow) : half);
}

static void put_outflow(const struct wait *wait, int which, size_t most, struct wire_out *out) {
    struct outflow *outflow = &wait->job->stdio.out[which];
    size_t field = wire_open(out, which ? TAG_STDERR : TAG_STDOUT);
    uint64_t end = output_report(&outflow->output, offset(wait, which), most, wait->with_tail, out);
    wire_close(out, field);
    if (wait->until == UNTIL_OUTPUT)
        stdio_note_taken(outflow, end);
}

static void put_output(const struct wait *wait, struct wire_out *out) {
    const size_t shares[] = { share(wait, 0), share(wait, 1) };
    for (int i = 0; i < 2; i++)
        put_outflow(wait, i, shares[i], out);
}

// The frame's last bytes come straight from the job's pipe.
static void answer_by_splicing(const struct wait *wait) {
    struct outflow *outflow = &wait->job->stdio.out[0];
    struct wire_out *out = &wait->sender.outbox->bytes;
    size_t length = MIN(outflow->held, share(wait, 0));
    size_t frame = wire_open_frame(out, wait->sender.number, WIRE_REPLY);
    put_state(wait->job, out);
    put_outflow(wait, 1, wait->most - length, out);
    size_t field = wire_open(out, TAG_STDOUT);
    wire_put_number(out, TAG_SIZE, (int64_t)(outflow->taken + length));
    wire_put_number(out, TAG_OFFSET, (int64_t)outflow->taken);
    size_t data = wire_open(out, TAG_DATA);
    wire_extend(out, length);
    wire_close(out, data);
    wire_close(out, field);
    wire_close_frame(out, frame);
    out->length -= length;
    stdio_splice(outflow, wait->sender.outbox, length);
}

static void answer(const struct wait *wait) {
    const struct job *job = wait->job;
    if (job->failure) {
        reply_send_problem(job->failure, wait->sender);
        return;
    }
    wait->job->has_untold_refusal &= wait->until != UNTIL_OUTPUT;
    if (wait->until == UNTIL_OUTPUT && job->stdio.out[0].held) {
        answer_by_splicing(wait);
        return;
    }
    struct wire_out *out = &wait->sender.outbox->bytes;
    size_t frame = wire_open_frame(out, wait->sender.number, WIRE_REPLY);
    put_state(job, out);
    put_output(wait, out);
    wire_close_frame(out, frame);
}

void waits_turn(void) {
    int64_t now = loop_now_ms();
    for (struct wait **at = &waits, *wait; (wait = *at);) {
        // A job that fails to start must not first be reported as running.
        bool can_answer =
            (wait->job->shell || wait->job->exited) && !reply_is_congested(wait->sender.outbox);
        if (can_answer && (is_met(wait) || now >= wait->deadline_ms)) {
            answer(wait);
            remove_wait(at);
            continue;
        }
        if (can_answer)
            loop_wake_at(wait->deadline_ms);
        at = &wait->next;
    }
}

void waits_list_jobs(struct sender sender) {
    struct wire_out *out = &sender.outbox->bytes;
    size_t frame = wire_open_frame(out, sender.number, WIRE_REPLY);
    for (const struct job *job = jobs_newest(); job; job = job->next) {
        if (job->failure)
            continue;
        size_t item = wire_open(out, TAG_ITEM);
        put_state(job, out);
        wire_put_text(out, TAG_COMMAND, job->command);
        wire_put_text(out, TAG_OWNER, job->owner);
        wire_put_number(out, TAG_AGE_MS, loop_now_ms() - job->started_ms);
        wire_close(out, item);
    }
    wire_close_frame(out, frame);
}
