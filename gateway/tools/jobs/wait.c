#include "gateway/tools/jobs/wait.h"

#include "base/timer.h"

#include "gateway/sandbox/watch.h"
#include "gateway/tools/jobs/job_id.h"

enum { MAX_RELINKS = 5 };

// How long after the runner should have answered we answer ourselves.
static const double GRACE = 5;
// What is left for a job when its sandbox has taken up the whole wait.
static const double SHORTEST_WAIT = 1;

struct waiting {
    enum wire_until until;
    double wait_ends, limit_ends;
    json_object *kept; // see struct job_wait
    char run[sizeof((struct session *)0)->run];
    bool is_start;
    int relinks;
};

static void waiting_clear(void *state) {
    json_object_put(((struct waiting *)state)->kept);
}

int job_wait_add_stdin(const struct call *call, struct wire_out *actions, struct error *err) {
    auto_buf input = { 0 };
    if (arguments_read_bytes(call->arguments, "stdin", "stdin_encoding", &input, err) < 0)
        return -1;
    wire_put(actions, TAG_STDIN, input.data, input.length);
    return 0;
}

// The second time guard: the runner is frozen, or starved.
static void answer_for_runner(struct call *call) {
    const struct waiting *waiting = call->state;
    bool timed_out = waiting->limit_ends <= waiting->wait_ends;

    if (!timed_out) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the sandbox did not answer in time. Ask for job %s with sandbox_job, or call "
                    "sandbox_reset",
                    call->job_id);
        return;
    }
    auto_wire report = { 0 };
    wire_put_text(&report, TAG_JOB, call->job_id);
    wire_put_number(&report, TAG_TIMED_OUT, true);
    wire_put_number(&report, TAG_DURATION_MS, (int64_t)((timer_now() - call->began) * 1000));
    report_state(wire_written(&report), call->result);
    struct output_form form = job_result_form(call);
    job_output_report(wire_written(&report), &form, call->result);
    call_note(call, "The time limit passed and the sandbox did not answer. It is restarted if it "
                    "stays silent.");
    call_succeed(call);
}

static void refuse_as_lost(struct call *call) {
    call_refuse(call, ERR_SANDBOX_RESTARTED,
                "the sandbox stopped while job %s ran, usually because the app did. The job is not "
                "run again: check sandbox_status, and what it had done, before you repeat it",
                call->job_id);
}

static void send_request(struct call *call, enum wire_type type, struct wire_out *fields);

static void on_relinked(void *owner, const struct error *err) {
    struct call *call = owner;
    const struct waiting *waiting = call->state;
    auto_wire fields = { 0 };
    if (err ? err->kind == ERR_APP_NOT_RUNNING || err->kind == ERR_APP_NOT_FOUND
            : !text_is(waiting->run, call->session->run))
        refuse_as_lost(call);
    else if (err)
        call_refuse(call, ERR_UNAVAILABLE, "job %s may still be running, but %s", call->job_id,
                    err->text);
    else
        send_request(call, WIRE_JOB, &fields);
}

static void job_wait_fail(struct call *call, const struct error *err) {
    struct waiting *waiting = call->state;
    struct error missing;
    struct kept_job kept = kept_job_of(waiting->kept);
    if (err->kind != ERR_DISCONNECTED && !waiting->relinks)
        job_note_refusal(call->job);
    // Only the caller can tell whether input or a kill that was on its way has arrived.
    bool can_resume =
        waiting->is_start || text_is(json_get_text(call->arguments, "action"), "output");
    if (err->kind == ERR_DISCONNECTED && can_resume && waiting->relinks++ < MAX_RELINKS) {
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_relinked });
    } else if (err->kind == ERR_DISCONNECTED) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the link to the sandbox was lost; look at job %s with sandbox_job",
                    call->job_id);
    } else if (err->kind == ERR_NOT_FOUND && waiting->is_start) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the link to the sandbox was lost, and the sandbox has no record of the "
                    "command. It was not repeated");
    } else if (err->kind == ERR_NOT_FOUND && kept.state) {
        job_result_recall(call, &kept);
    } else if (err->kind == ERR_NOT_FOUND) {
        job_id_explain_missing(call, call->job_id, &missing);
        call_fail(call, &missing);
    } else {
        call_fail(call, err);
    }
}

static void on_watched(void *owner, const struct error *unused) {
    call_succeed(owner);
}

// Whoever leaves a job behind can count on its ending with the app, from this answer on.
static void succeed_once_watched(struct call *call) {
    if (json_get_bool(call->result, "running") || json_get_bool(call->result, "has_children"))
        watch_await(call->session, &call->step, on_watched, call);
    else
        call_succeed(call);
}

static void on_report(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (reply->is_late) {
        answer_for_runner(call);
    } else if (err) {
        job_wait_fail(call, err);
    } else {
        job_note_report(call->job, reply->fields);
        job_result_fill(call, reply->fields, succeed_once_watched);
    }
}

static void send_request(struct call *call, enum wire_type type, struct wire_out *fields) {
    const struct waiting *waiting = call->state;
    double now = timer_now(), answer_due = MIN(waiting->wait_ends, waiting->limit_ends);
    wire_put_text(fields, TAG_JOB, call->job_id);
    wire_put_number(fields, TAG_UNTIL, waiting->until);
    wire_put_number(fields, TAG_WAIT_MS, (int64_t)((waiting->wait_ends - now) * 1000));
    job_result_ask(call, fields);
    link_request(call->session->link, &call->step, type, fields, MAX(answer_due - now, 0) + GRACE,
                 on_report, call);
}

void job_wait_start(struct call *call, enum wire_type type, struct wire_out *actions,
                    struct job_wait wait) {
    json_object *kept =
        json_object_get(wait.kept); // before the call's state, which may hold it, goes
    struct waiting *waiting = call_new_state(call, sizeof *waiting, waiting_clear);
    double now = timer_now();
    *waiting = (struct waiting){
        .until = wait.until,
        .wait_ends = MAX((wait.until == UNTIL_END ? call->began : now) + wait.seconds,
                         now + MIN(wait.seconds, SHORTEST_WAIT)),
        .limit_ends = now + (wait.time_limit > 0 ? wait.time_limit : 2 * JOB_WAIT_FOREVER),
        .kept = kept,
        .is_start = type == WIRE_START,
    };

    memcpy(waiting->run, call->session->run, sizeof waiting->run);
    if (waiting->is_start)
        watch_when_lasting(call->session, &call->timer);
    send_request(call, type, actions);
}
