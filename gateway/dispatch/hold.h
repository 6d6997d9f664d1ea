// Holds a changing call of a key that needs approval, before anything of it has run.
#pragma once

#include "gateway/call/audit.h"

struct hold_request {
    struct approvals *approvals;
    struct call_record *record;
    // The call may go on as it is: its key has a grant, or it is a stream and has been approved.
    void (*release)(struct call *call);
};

// Uses the call's slots and state. Unless it releases the call, it ends it: with a refusal, with
// the result of its approved run (approved.h), or with the word that it still waits.
void hold_start(struct call *call, const struct hold_request *request);
