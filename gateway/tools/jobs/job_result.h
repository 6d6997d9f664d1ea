// Fills a call's result from a report on its job, with the notes that say what to do next.
#pragma once

#include "gateway/call/call.h"
#include "gateway/jobs/kept.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/jobs/job_output.h"
#include "gateway/tools/recording.h"

extern const struct argument argument_max_output, argument_output_encoding, argument_stdin_encoding;

#define JOB_RESULT_SHAPE         \
    RECORDING_SHAPE REPORT_SHAPE \
        "stdout stderr stdout_offset:integer stderr_offset:integer truncated:boolean encoding "

// The form that the call's arguments ask for.
struct output_form job_result_form(const struct call *call);
// Writes the fields of a request that say which output to report.
void job_result_ask(const struct call *call, struct wire_out *fields);

// For a report from call->session. It goes on as recording_report does.
void job_result_fill(struct call *call, struct wire_view report, void (*then)(struct call *call));
// Ends the call with what is kept of a job whose shell has ended.
void job_result_recall(struct call *call, const struct kept_job *job);
