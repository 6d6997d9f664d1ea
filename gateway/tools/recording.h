// A changing tool's part in changes: it asks the runner to record, and says in its result what came
// of that.
#pragma once

#include "gateway/call/call.h"

#define RECORDING_USES (USES_ENGINE | USES_SANDBOX | USES_CHANGES)
#define RECORDING_SHAPE \
    "unrecorded change{id files:integer paths[] undoable:boolean reason unwritable[]} "

// Adds the PINs and a RECORD to a request for call->session, or sets `unrecorded`. Fails if a
// record is required and cannot be had.
int recording_ask(struct call *call, enum wire_type type, struct wire_out *fields,
                  struct error *err);

// A command sees only "Operation not permitted". Gives sentences on the last write that a job's
// report says was refused, for the caller to free; or NULL.
char *recording_explain_refusal(const struct call *call, struct wire_view reply);

// Sets `change` from a runner's reply, once that is stored, and goes on with `then`. It never fails
// the call. If there is a change it uses call->step, and cancels call->timer. With no session, it
// goes by what is stored already.
void recording_report(struct call *call, struct wire_view reply, void (*then)(struct call *call));

// Sets id, files, paths, undoable and, if it is not, the reason under this name.
void recording_describe(json_object *described, const struct change *change,
                        const char *reason_name);
