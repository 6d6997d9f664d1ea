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

// Gives the call a job's ID, and writes the fields of WIRE_START. A `time_limit` of 0 is none.
int start_write(struct call *call, double time_limit, struct wire_out *fields, struct error *err);

// The `timeout_seconds` argument, or else the label; 0 for none.
double start_time_limit(const struct call *call, bool is_in_background);

// The word for where a job runs, as `in` has it.
const char *start_place(enum role role, bool is_in_app);
