// The notice of a call whose change was taken back, since its app did not become ready.
#pragma once

#include "gateway/call/call.h"
#include "gateway/notices/outbox.h"

struct rollbacks {
    // Set by the owner.
    const struct call *outer;
    struct outbox *outbox;

    struct audit_subscriber subscriber;
};

// It reads the audit's lines, until audit_unsubscribe.
void rollbacks_open(struct rollbacks *rollbacks);
