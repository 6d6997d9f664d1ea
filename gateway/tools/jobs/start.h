// What starting a job takes, for a command and for a stream alike.
#pragma once

#include "gateway/call/call.h"

extern const struct argument argument_command, argument_cwd, argument_env, argument_user,
    argument_max_memory, argument_max_cpu;

// A tool's `check`: the guard rail, and the form of `env` and `user`.
int start_check(json_object *arguments, struct error *err);

// Returns true if the job is to run as the app's user, and that must be looked up first. The tool
// is then run again, once the user is known.
bool start_awaits_user(struct call *call);

// Gives the call a job's ID, and writes whose job it is.
void start_claim_job(struct call *call, struct wire_out *fields);

// Does that, and writes the other fields of WIRE_START. A `time_limit` of 0 is none.
int start_write(struct call *call, double time_limit, struct wire_out *fields, struct error *err);

// The `timeout_seconds` argument, or else the label.
double start_time_limit(const struct call *call);

// Explains why the runner does not know a job that a caller named.
void start_explain_missing_job(const struct call *call, const char *job_id, struct error *err);
