// The parts of a gateway that tools work with. A call has only those that its tool declares; the
// others are NULL.
#pragma once

#include "gateway/activity/activity.h"
#include "gateway/approvals/approvals.h"
#include "gateway/apps/local.h"
#include "gateway/apps/peers.h"
#include "gateway/ledger/ledger.h"
#include "gateway/ledger/roster.h"
#include "gateway/sandbox/session.h"

enum {
    USES_ENGINE = 1 << 0,
    USES_SANDBOX = 1 << 1,
    USES_APPS = 1 << 2,
    USES_CHANGES = 1 << 3,
    USES_ACTIVITY = 1 << 4,
    USES_APPROVALS = 1 << 5,
    USES_PROCEDURES = 1 << 6,
};

struct services {
    const struct site *site;   // USES_ENGINE
    struct sessions *sessions; // USES_SANDBOX

    // USES_APPS
    struct local_apps *local_apps;
    struct peers *peers;
    const char *url; // of this gateway

    const struct ledger *ledger;   // USES_CHANGES
    struct activity *activity;     // USES_ACTIVITY
    struct approvals *approvals;   // USES_APPROVALS
    struct procedures *procedures; // USES_PROCEDURES
    struct roster *roster;         // USES_SANDBOX
    struct audit *audit;           // always
};
