// The jobs that are open, and their rows in the store, which are written in batches.
#pragma once

#include "gateway/activity/activity.h"
#include "gateway/api/entry.h"
#include "gateway/sandbox/session.h"

struct jobs {
    // Set by the owner.
    struct store *store;
    struct sessions *sessions;
    struct audit *audit;
    struct activity *activity;
    double keep;

    struct list open; // those of which something may still be running
    struct transaction *batch;
    size_t batch_size;
    struct strings batch_keys; // the digests of the keys whose jobs have ended in it
    struct op *due, *writing, *ageing;
};

struct job {
    struct node node;
    struct jobs *jobs;
    json_object *record; // what is known at its start, as job_add sets it
    json_object *state;  // as report_state sets it, or with `lost`; NULL while its shell runs
    struct session *session;
    struct op *step;
    bool was_left; // it has outlasted its call
    bool is_stored, is_over;
};

// Keeps a report of the end of the job's shell, or of what that left running. With no report, the
// job has gone with its sandbox.
void job_keep_end(struct job *job, struct wire_view report);
void job_free(struct job *job);

// Both send the batch to the store, with the jobs that have started meanwhile.
void jobs_write(struct jobs *jobs);
void jobs_write_soon(struct jobs *jobs);
