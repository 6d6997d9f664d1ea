// A job's ID is random, but for one part that names the sandbox's run and one that checks the rest.
// So without any record, an ID tells where its job is, and whether it was lost with its sandbox.
#pragma once

#include "gateway/call/call.h"

// Gives the call a job's ID, and writes whose job it is.
void job_id_claim(struct call *call, struct wire_out *fields);
// Whether the ID was made for one of this app's containers, and for which.
bool job_id_find_role(const char *job_id, const char *app_id, enum role *role);
// Explains why the runner does not know a job that a caller named.
void job_id_explain_missing(const struct call *call, const char *job_id, struct error *err);
