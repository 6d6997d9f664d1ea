// Sends a request about call->job_id, waits on the job, and ends the call with its report.
// If the link is lost it links again and goes on waiting; what the request did is never repeated.
#pragma once

#include "gateway/tools/jobs/job_result.h"

#define JOB_WAIT_FOREVER 1e9

struct job_wait {
    enum wire_until until;
    double seconds;
    double time_limit; // of a job that this request starts, or 0
    json_object *kept; // a row to answer from if the runner has forgotten the job, or NULL
};

// `actions` are the fields besides those of the wait, and are added to.
void job_wait_start(struct call *call, enum wire_type type, struct wire_out *actions,
                    struct job_wait wait);

// Adds the `stdin` argument to a request.
int job_wait_add_stdin(const struct call *call, struct wire_out *actions, struct error *err);
