// Runs a job that is attached to the call's WebSocket. Output is pulled from the runner only as
// fast as the client takes it, and input is read from the client only as fast as the job does.
#pragma once

#include "gateway/call/call.h"

// Sends the request that starts call->job_id, and ends the call when the job has. If the result
// has `warnings` by now, the message "started" carries them.
void attached_job_start(struct call *call, enum wire_type type, struct wire_out *fields);

// Writes a terminal's size, from the members `rows` and `columns`.
void attached_job_write_size(struct wire_out *fields, json_object *from);
