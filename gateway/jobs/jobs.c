#include "gateway/jobs/jobs.h"

#include <sys/param.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "gateway/filter/mask.h"
#include "gateway/jobs/follower.h"

static const double AGE_EVERY = 600;
enum { LONGEST_COMMAND = 4096 };

static struct job *job_new(struct jobs *jobs, json_object *record) {
    struct job *job = xalloc(sizeof *job);
    *job = (struct job){ .jobs = jobs, .record = record };
    job->session = session_use(jobs->sessions, entry_of(json_get(record, "app")).id,
                               (enum role)json_get_int(record, "role"));
    list_append(&jobs->open, &job->node);
    return job;
}

struct job *job_add(struct jobs *jobs, const struct job_start *start) {
    json_object *record = json_new_object();
    auto_masker masker = { 0 };
    masker_learn(&masker, start->session->blueprint->configured);
    auto_free char *command = mask_script(&masker, start->command);
    caller_store(start->caller, record);
    json_set_text(record, "id", start->id);
    json_set_text(record, "call", start->call);
    json_set_text(record, "tool", start->tool);
    audit_set_typed(jobs->audit, record, "command", command, LONGEST_COMMAND);
    json_set_text(record, "in", start->place);
    json_set_text(record, "change", start->change);
    json_set_bool(record, "is_stream", start->is_stream);
    json_set_bool(record, "is_terminal", start->is_terminal);
    json_set_shared(record, "app", start->app->json);
    json_set_int(record, "role", start->session->role);
    json_set_text(record, "run", start->session->run);
    json_set_int(record, "time", timestamp_now());
    jobs_write_soon(jobs);
    return job_new(jobs, record);
}

// A stream's output has gone to its client, and only its size is kept.
static void leave_output_out(struct wire_view report, struct wire_out *out) {
    enum wire_tag tag;
    for (struct wire_view value; (value = wire_take(&report, &tag)).data;) {
        size_t field = wire_open(out, tag);
        if (tag == TAG_STDOUT || tag == TAG_STDERR)
            wire_put_number(out, TAG_SIZE, wire_number(value, TAG_SIZE));
        else
            wire_append(out, value.data, value.length);
        wire_close(out, field);
    }
}

void job_note_report(struct job *job, struct wire_view report) {
    auto_wire shorter = { 0 };
    if (!job || wire_number(report, TAG_RUNNING))
        return;
    if (json_get_bool(job->record, "is_stream"))
        leave_output_out(report, &shorter);
    job_keep_end(job, shorter.data ? wire_written(&shorter) : report);
}

void job_note_refusal(struct job *job) {
    if (job && job->is_stored)
        store_ask(job->jobs->store, NULL, "DELETE FROM jobs WHERE id = ?",
                  VALUES(value_text(json_get_text(job->record, "id"))), NULL, NULL);
    if (job)
        job->is_stored = job->is_over = true;
}

void job_release(struct job *job) {
    if (job && job->is_over) {
        job_free(job);
    } else if (job) {
        job->was_left = true;
        jobs_write(job->jobs);
        follower_start(job);
    }
}

int jobs_load(struct jobs *jobs, struct error *err) {
    struct transaction *transaction = NULL;
    transaction_add(&transaction, "SELECT record, state FROM jobs WHERE NOT is_over", NULL);
    auto_json *rows = store_read_first(jobs->store, transaction, err);
    json_each (row, rows) {
        struct job *job = job_new(jobs, json_object_get(json_get(row, "record")));
        job->state = json_object_get(json_get(row, "state"));
        job->is_stored = job->was_left = true;
    }
    return rows ? 0 : -1;
}

static void drop_old_jobs(void *owner) {
    struct jobs *jobs = owner;
    store_ask(jobs->store, NULL,
              "DELETE FROM jobs WHERE is_over AND time + ifnull(json_extract(state, "
              "'$.duration_ms'), 0) * 1e6 < ?",
              VALUES(value_number(timestamp_now() - (int64_t)(jobs->keep * NANOSECONDS))), NULL,
              NULL);
    timer_start(&jobs->ageing, MAX(MIN(jobs->keep, AGE_EVERY), 1), drop_old_jobs, jobs);
}

void jobs_open(struct jobs *jobs) {
    list_each (struct job, job, &jobs->open)
        follower_resume(job);
    drop_old_jobs(jobs);
}

void jobs_close(struct jobs *jobs) {
    jobs_write(jobs);
    list_each (struct job, job, &jobs->open)
        job_free(job);
    op_cancel(&jobs->writing);
    op_cancel(&jobs->ageing);
}
