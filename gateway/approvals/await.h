// Waits for what becomes of a held call.
#pragma once

#include "gateway/approvals/approvals.h"

struct await_request {
    const char *id;
    const struct key *key; // whose call it must be
    double seconds;
    // It is as it stands when the call has ended, or when the time is up. With no such call
    // the error is ERR_NOT_FOUND.
    void (*done)(void *owner, const struct approval *approval, const struct error *err);
    void *owner;
};

void await_start(struct approvals *approvals, struct op **slot,
                 const struct await_request *request);
