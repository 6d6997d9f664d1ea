// Sends a request about call->job_id, waits on the job, and ends the call with its report.
// If the link is lost it links again and goes on waiting; what the request did is never repeated.
#pragma once

#include "gateway/call/call.h"
#include "gateway/tools/recording.h"
#include "gateway/tools/report.h"

extern const struct argument argument_max_output, argument_output_encoding, argument_stdin_encoding;

#define JOB_WAIT_SHAPE \
    RECORDING_SHAPE    \
    REPORT_SHAPE       \
    "stdout stderr stdout_offset:integer stderr_offset:integer truncated:boolean encoding "
#define JOB_WAIT_FOREVER 1e9

struct job_wait {
    enum wire_until until;
    double seconds;
    double time_limit; // of a job that this request starts, or 0
};

// `actions` are the fields besides those of the wait, and are added to.
void job_wait_start(struct call *call, enum wire_type type, struct wire_out *actions,
                    struct job_wait wait);

// Adds the `stdin` argument to a request.
int job_wait_add_stdin(const struct call *call, struct wire_out *actions, struct error *err);
