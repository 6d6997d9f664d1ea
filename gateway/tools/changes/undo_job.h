// Feeds a stored change to a job that undoes it, and gives that job's report
// (runner/undo/restore.h).
#pragma once

#include "common/manifest.h"
#include "gateway/call/call.h"

struct undo_job_request {
    const struct manifest *manifest; // with the runner's paths
    int64_t number;                  // of its row
    bool is_partial;                 // the manifest has only some of the change's paths
    // Both are lent, and empty after an error.
    void (*done)(struct call *call, struct wire_view reply, struct wire_view report,
                 const struct error *err);
};

// Uses call->step, call->session, which is ready, and the arguments `change_id` and `force`. Once
// the job has all of the change, it finishes even if the caller leaves.
void undo_job_start(struct call *call, const struct undo_job_request *request);
