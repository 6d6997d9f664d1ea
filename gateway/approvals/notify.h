// The notice of a call that waits for approval.
#pragma once

#include "gateway/approvals/approval.h"
#include "gateway/notices/outbox.h"

void notify_of_approval(struct outbox *outbox, const struct approval *approval);
