// Waits, for one call, until a session is ready.
#pragma once

#include "gateway/sandbox/session.h"

// Under the 60 s at which many MCP clients give up.
enum { PREPARE_USUAL_SECONDS = 45 };

struct prepare_request {
    enum pass_goal goal;
    double timeout; // 0 for the usual
    op_done *done;  // its error is fit for the caller
    void *owner;
    bool is_optional; // the call can do without, so it waits only briefly, and not at all in vain
    bool is_patient;  // it waits as long as the image takes
};

// The owner holds the session meanwhile.
void prepare_start(struct session *session, struct op **slot,
                   const struct prepare_request *request);
