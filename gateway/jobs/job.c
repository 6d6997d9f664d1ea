#include "gateway/jobs/job.h"

#include "base/timer.h"
#include "base/timestamp.h"
#include "gateway/filter/mask.h"
#include "gateway/sandbox/report.h"

static const double WRITE_AFTER = 0.1;
enum { KEPT_OF_A_KEY = 200, BYTES_OF_A_KEY = 16 << 20, MAX_BATCH = 32 << 20, ROW_SIZE = 1024 };

// Jobs that outlasted their calls are counted apart, so that quick commands do not push them out.
static const char make_room[] =
    "DELETE FROM jobs WHERE rowid IN (SELECT rowid FROM ("
    "  SELECT rowid, count(*) OVER newer AS count, sum(size) OVER newer AS total FROM jobs"
    "  WHERE key_digest = ? AND is_over WINDOW newer AS (PARTITION BY was_left ORDER BY time DESC))"
    "  WHERE count > ? OR total > ?)";

static void add_row(struct job *job, struct wire_view report) {
    json_object *record = job->record;
    transaction_add(
        &job->jobs->batch, "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES(value_text(json_get_text(record, "id")),
               value_text(entry_of(json_get(record, "app")).lineage),
               value_text(json_get_text(record, "key_digest")),
               value_number(json_get_int(record, "time")), value_number(job->is_over),
               value_number(job->was_left), value_number((int64_t)report.length + ROW_SIZE),
               value_text(json_line(record)), value_text(job->state ? json_line(job->state) : NULL),
               value_bytes(report)));
    job->jobs->batch_size += report.length + ROW_SIZE;
    job->is_stored = true;
}

static void on_written(void *owner, json_object *rows, const struct error *err) {
    struct jobs *jobs = owner;
    if (jobs->batch || jobs->open.count)
        jobs_write_soon(jobs);
}

void jobs_write(struct jobs *jobs) {
    list_each (struct job, job, &jobs->open)
        if (!job->is_stored)
            add_row(job, (struct wire_view){ 0 });
    for (size_t i = 0; i < jobs->batch_keys.count; i++)
        transaction_add(&jobs->batch, make_room,
                        VALUES(value_text(jobs->batch_keys.items[i]), value_number(KEPT_OF_A_KEY),
                               value_number(BYTES_OF_A_KEY)));
    strings_free(&jobs->batch_keys);
    op_cancel(&jobs->due);
    jobs->batch_size = 0;
    if (!jobs->batch)
        return;
    store_run(jobs->store, NULL, TAKE(jobs->batch), NULL, NULL);
    // That always runs. This empty one only tells when it has.
    store_run(jobs->store, &jobs->writing, NULL, on_written, jobs);
}

static void on_due(void *owner) {
    jobs_write(owner);
}

void jobs_write_soon(struct jobs *jobs) {
    if (!jobs->due && !jobs->writing)
        timer_start(&jobs->due, WRITE_AFTER, on_due, jobs);
}

// Only in a debugger, since that is where `env` or a configuration dump shows them.
static void note_secrets(struct job *job) {
    const struct blueprint *blueprint = job->session->blueprint;
    auto_masker masker = { 0 };
    if (blueprint && blueprint->app)
        masker_learn(&masker, blueprint->app);
    if (masker.secrets.count)
        json_set_words(job->record, "secrets", (const char *const *)masker.secrets.items);
}

static json_object *lost_state(const struct job *job) {
    json_object *state = json_new_object();
    json_set_shared(state, "job_id", json_get(job->record, "id"));
    json_set_bool(state, "running", false);
    json_set(state, "exit_code", NULL);
    json_set_bool(state, "lost", true);
    return state;
}

// Its shell's end is kept already, and what that left running has gone with the sandbox.
static void close_row(struct job *job) {
    transaction_add(
        &job->jobs->batch,
        "UPDATE jobs SET is_over = 1, state = json_remove(state, '$.has_children') WHERE id = ?",
        VALUES(value_text(json_get_text(job->record, "id"))));
    json_object_object_del(job->state, "has_children");
}

void job_keep_end(struct job *job, struct wire_view report) {
    struct jobs *jobs = job->jobs;
    const char *key = json_get_text(job->record, "key_digest");
    job->session->commanded_at = docker_latest_time(jobs->sessions->site->docker);
    job->is_over = !wire_number(report, TAG_HAS_CHILDREN);
    if (job->state && !report.data) {
        close_row(job);
    } else {
        json_object_put(job->state);
        job->state = report.data ? json_new_object() : lost_state(job);
        if (report.data)
            report_state(report, job->state);
        note_secrets(job);
        // The batch grows only while the database is behind.
        if (jobs->batch_size < MAX_BATCH || job->is_stored || !job->is_over)
            add_row(job, jobs->batch_size < MAX_BATCH ? report : (struct wire_view){ 0 });
    }
    job->is_stored = true;
    if (!strings_have(&jobs->batch_keys, key))
        strings_add(&jobs->batch_keys, key);
    jobs_write_soon(jobs);
}

void job_free(struct job *job) {
    list_remove(&job->node);
    op_cancel(&job->step);
    session_release(job->session);
    json_object_put(job->record);
    json_object_put(job->state);
    free(job);
}
