// Reads the jobs that are kept.
#pragma once

#include "gateway/jobs/job.h"

// All is lent from `row`, which is NULL if there is no such job.
struct kept_job {
    json_object *row;
    struct app_entry app;
    enum role role;
    const char *id, *run;    // see struct session
    json_object *state;      // see struct job
    json_object *secrets;    // to hide in its output
    struct wire_view report; // the runner's last, if there is one; only from kept_find
    bool is_over;            // nothing of it runs
};
struct kept_job kept_job_of(json_object *row);
// Gives a reference to its state, with `in`, `command`, `key` and `time`.
json_object *kept_job_describe(const struct kept_job *job);

// Both give rows for kept_job_of. The second gives those that run first, and then the newest.
void kept_find(struct jobs *jobs, struct op **slot, const char *id, store_done *done, void *owner);
void kept_list(struct jobs *jobs, struct op **slot, const char *lineage, int64_t limit,
               store_done *done, void *owner);

// Whether a report holds all of its job's output.
bool kept_is_whole(struct wire_view report);
// Writes the report that the runner would give for the offsets, MAX and WITH_TAIL of a request, as
// far as the kept one holds that output.
void kept_answer(const struct kept_job *job, struct wire_view request, struct wire_out *out);
