#include "gateway/jobs/follower.h"

#include "base/timer.h"
#include "common/spool.h"
#include "common/wire/gap.h"
#include "gateway/activity/excerpt.h"
#include "gateway/sandbox/attach.h"

static const double RELINK_AFTER = 0.2, RETRY_AFTER = 2;

// Returns how much the job wrote in all.
static int64_t add_output(const struct job *job, struct wire_view report, json_object *content) {
    struct excerpt excerpt = { 0 };
    auto_masker masker = { 0 };
    int64_t total = 0;
    for (int i = 0; i < 2; i++) {
        struct wire_view stream = wire_get(report, i ? TAG_STDERR : TAG_STDOUT),
                         head = wire_get(stream, TAG_DATA), tail = wire_get(stream, TAG_TAIL);
        excerpt_add(&excerpt, head.data, head.length);
        excerpt_add(&excerpt, tail.data, tail.length);
        total += wire_count(stream, TAG_SIZE, INT64_MAX / 2);
    }
    if (excerpt.total && job->session->blueprint) {
        excerpt.total = MAX(excerpt.total, (size_t)total);
        masker_learn(&masker, job->session->blueprint->configured);
        auto_free char *text = excerpt_text(&excerpt, &masker);
        audit_set_typed(job->jobs->audit, content, "output", text, AUDIT_SUBJECT);
    }
    excerpt_free(&excerpt);
    return total;
}

static json_object *describe_end(const struct job *job, struct wire_view report) {
    json_object *details = json_new_object();
    char change[CHANGE_ID_LENGTH + 1];
    json_set_shared(details, "job_id", json_get(job->record, "id"));
    for (const char *const *name =
             WORDS("timed_out", "oom_killed", "disk_full", "has_children", "lost");
         *name; name++)
        if (json_get_bool(job->state, *name))
            json_set_bool(details, *name, true);
    if (spool_read_id(change, wire_get(report, TAG_CHANGE)))
        json_set_text(details, "change", change);
    else
        json_set_text(details, "unrecorded",
                      gap_explain((enum wire_gap)wire_count(report, TAG_GAP, GAP_COUNT)));
    return details;
}

static void publish_end(const struct job *job, struct wire_view report) {
    struct caller caller = caller_restore(job->record);
    auto_json *details = describe_end(job, report);
    auto_json *content = json_new_object();
    json_object *duration = json_get(job->state, "duration_ms");
    if (report.data)
        json_set_int(details, "output_bytes", add_output(job, report, content));
    json_set_bool(content, "left_running", !job->is_over);
    audit_publish(job->jobs->audit,
                  &(struct audit_record){ &caller, json_get_text(job->record, "call"),
                                          entry_of(json_get(job->record, "app")).name,
                                          json_get_text(job->record, "tool"), details,
                                          AUDIT_JOB_ENDED, json_get(job->state, "exit_code"),
                                          duration ? json_object_get_double(duration) / 1000 : -1,
                                          content },
                  &(struct error){ 0 });
    caller_free(&caller);
}

static void on_end(struct job *job, struct wire_view report) {
    job_keep_end(job, report);
    jobs_write(job->jobs);
    publish_end(job, report);
    if (job->is_over)
        job_free(job);
    else
        follower_start(job);
}

static void relink(void *owner);

static void on_report(void *owner, const struct link_reply *reply, const struct error *err) {
    struct job *job = owner;
    bool is_unchanged = wire_number(reply->fields, job->state ? TAG_HAS_CHILDREN : TAG_RUNNING);
    if (err && (err->kind == ERR_DISCONNECTED || err->kind == ERR_TOO_MANY))
        timer_start(&job->step, RELINK_AFTER, relink, job);
    else if (!err && is_unchanged)
        timer_start(&job->step, RETRY_AFTER, relink, job);
    else
        on_end(job, err ? (struct wire_view){ 0 } : reply->fields);
}

static void on_linked(void *owner, const struct error *err) {
    struct job *job = owner;
    if (!link_is_ready(job->session->link) && (!err || err->kind == ERR_UNAVAILABLE))
        timer_start(&job->step, RETRY_AFTER, relink, job);
    else if (!link_is_ready(job->session->link))
        on_end(job, (struct wire_view){ 0 });
    else
        follower_start(job);
}

static void relink(void *owner) {
    struct job *job = owner;
    if (link_is_ready(job->session->link))
        follower_start(job);
    else
        attach_start(job->session, &job->step, on_linked, job);
}

// A runner that has started since does not know the job, and says so.
void follower_start(struct job *job) {
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, json_get_text(job->record, "id"));
    wire_put_number(&fields, TAG_DETACH, json_get_bool(job->record, "is_stream"));
    wire_put_number(&fields, TAG_UNTIL, job->state ? UNTIL_ALL_GONE : UNTIL_END);
    wire_put_number(&fields, TAG_WAIT_MS, INT64_MAX);
    wire_put_number(&fields, TAG_MAX,
                    json_get_bool(job->record, "is_terminal") ? 0 : WIRE_MAX_READ);
    wire_put_number(&fields, TAG_WITH_TAIL, true);
    link_request(job->session->link, &job->step, WIRE_JOB, &fields, 0, on_report, job);
}

void follower_resume(struct job *job) {
    auto_json *fields = json_new_object();
    json_set_shared(fields, "job_id", json_get(job->record, "id"));
    // A crash may have lost the row of its call.
    json_set_text(fields, "app", entry_of(json_get(job->record, "app")).name);
    json_set_shared(fields, "key", json_get(job->record, "key"));
    json_set_shared(fields, "tool", json_get(job->record, "tool"));
    json_set_shared(fields, "job_command", json_get(job->record, "command"));
    json_set_shared(fields, "recorded_as", json_get(job->record, "change"));
    json_set_bool(fields, "left_running", true);
    activity_amend(job->jobs->activity, json_get_text(job->record, "call"),
                   json_get_text(job->record, "key_digest"), fields);
    timer_start(&job->step, 0, relink, job);
}
