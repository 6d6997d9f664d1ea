// What starting a job takes, for a command and for a stream alike.
#pragma once

#include "gateway/call/call.h"
#include "reconcile/app_user.h"

extern const struct argument argument_command, argument_cwd, argument_env, argument_user,
    argument_max_memory, argument_max_cpu;

// A tool's `check`: the guard rail, and the form of `env` and `user`.
int start_check(json_object *arguments, struct error *err);

// With the sandbox ready, finds whom the job is to run as. `done` gets the call as its owner, and
// may run before this returns.
void start_find_user(struct call *call, app_user_done *done);

// Gives the call its job's ID, and writes the fields of WIRE_START. A `time_limit` of 0 is none.
int start_write(struct call *call, struct account account, double time_limit,
                struct wire_out *fields, struct error *err);

// The `timeout_seconds` argument, or else the label.
double start_time_limit(const struct call *call);

// Explains why the runner does not know a job that a caller named.
void start_explain_missing_job(const struct call *call, const char *job_id, struct error *err);
