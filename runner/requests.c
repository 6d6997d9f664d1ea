#include "runner/requests.h"

#include "runner/app/app.h"
#include "runner/core/spool_news.h"
#include "runner/jobs/jobs.h"
#include "runner/jobs/proctree.h"
#include "runner/jobs/waits.h"
#include "runner/tasks/changes.h"
#include "runner/tasks/files.h"
#include "runner/tasks/listeners.h"
#include "runner/tasks/origins.h"
#include "runner/tasks/probe.h"
#include "runner/tasks/survey.h"
#include "runner/tasks/tasks.h"
#include "runner/watch.h"

static int64_t last_ms;
static enum wire_gap host_gap;

static int serve_job(struct sender sender, const struct wire_frame *frame,
                     struct problem *problem) {
    if (waits_check_room(problem) < 0 && sender.number)
        return -1;
    struct job *job = frame->type == WIRE_JOB ? job_find(frame->fields, problem)
                                              : job_start(frame, sender.outbox, problem);
    if (!job || job_act(job, frame->fields, problem) < 0)
        return -1;
    if (sender.number)
        waits_add(sender, job, frame->fields);
    return 0;
}

// For work that cannot block.
static int serve_at_once(struct sender sender, task_work *work, struct wire_view request,
                         struct problem *problem) {
    auto_wire reply = { 0 };
    if (work(request, &reply, problem) < 0)
        return -1;
    wire_put_frame(&sender.outbox->bytes, sender.number, WIRE_REPLY, wire_written(&reply));
    return 0;
}

static int serve(struct sender sender, const struct wire_frame *frame, struct problem *problem) {
    switch (frame->type) {
    case WIRE_START:
    case WIRE_PACK:
    case WIRE_UNPACK:
    case WIRE_UNDO:
    case WIRE_FORWARD:
    case WIRE_JOB:
        return serve_job(sender, frame, problem);
    case WIRE_JOBS:
        waits_list_jobs(sender);
        return 0;
    case WIRE_FORGET:
        waits_forget(sender);
        tasks_forget(sender);
        return 0;
    case WIRE_READ:
        return task_start(sender, files_read, frame, problem);
    case WIRE_WRITE:
        return task_start(sender, files_write, frame, problem);
    case WIRE_PROBE:
        return task_start(sender, probe_run, frame, problem);
    case WIRE_LISTENERS:
        return task_start(sender, listeners_list, frame, problem);
    case WIRE_PROCESSES:
        return task_start(sender, proctree_list, frame, problem);
    case WIRE_SIGNAL:
        return serve_at_once(sender, app_signal, frame->fields, problem);
    case WIRE_WATCH:
        return serve_at_once(sender, watch_invite, frame->fields, problem);
    case WIRE_VISIT:
        return serve_at_once(sender, watch_visit, frame->fields, problem);
    case WIRE_LEAVE:
        watch_leave();
        return 0;
    case WIRE_AWAIT_CHANGES:
        spool_news_await(sender, frame->fields);
        return 0;
    case WIRE_CHANGES:
        return task_start(sender, changes_list, frame, problem);
    case WIRE_KILL:
        return serve_at_once(sender, jobs_kill, frame->fields, problem);
    case WIRE_ORIGINS:
        return task_start(sender, origins_find, frame, problem);
    case WIRE_SURVEY:
        return task_start(sender, survey_run, frame, problem);
    default:
        return problem_set(problem, PROBLEM_FAILED, "the runner does not know this request");
    }
}

void requests_open(enum wire_gap gap) {
    host_gap = gap;
}

void requests_greet(struct backlog *outbox) {
    size_t frame = wire_open_frame(&outbox->bytes, 0, WIRE_HELLO);
    wire_put_number(&outbox->bytes, TAG_PROTOCOL, WIRE_VERSION);
    wire_put_number(&outbox->bytes, TAG_GAP, host_gap);
    wire_close_frame(&outbox->bytes, frame);
}

void requests_handle(struct sender sender, const struct wire_frame *frame) {
    struct problem problem;
    last_ms = loop_now_ms();
    if (serve(sender, frame, &problem) < 0)
        reply_send_problem(&problem, sender);
}

int requests_find_stdin(const struct backlog *outbox, const struct wire_frame *frame) {
    struct problem unsent;
    if (frame->type != WIRE_JOB)
        return -1;
    // If the link is lost halfway, only a job that is attached to it is ended for that.
    const struct job *job = job_find(frame->fields, &unsent);
    return job && job->attached == outbox ? stdio_idle_input(&job->stdio) : -1;
}

void requests_drop_link(struct backlog *outbox) {
    waits_forget((struct sender){ outbox, 0 });
    tasks_forget((struct sender){ outbox, 0 });
    jobs_drop_link(outbox);
    spool_news_drop_link(outbox);
}

int64_t requests_last_ms(void) {
    return last_ms;
}
