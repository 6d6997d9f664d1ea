// Tells a webhook of each call that waits for approval.
#pragma once

#include "base/json.h"
#include "base/list.h"
#include "common/budget.h"
#include "gateway/approvals/approval.h"
#include "net/transfer.h"

struct notifier {
    char *base, *target; // NULL if there is no webhook
    struct endpoint endpoint;
    struct list notices;
    struct budget budget;
};

// The URL may be NULL. Close it either way.
int notifier_open(struct notifier *notifier, const char *url, struct error *err);
void notifier_close(struct notifier *notifier);

// A failure is tried again twice, and then logged.
void notifier_send(struct notifier *notifier, const struct approval *approval);
