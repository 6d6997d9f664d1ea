// Tells gateways when the spool may have a change for them, since a runner only ever answers.
#pragma once

#include "runner/core/reply.h"

// Call it at the start if the spool is not empty, and whenever a change may have been sealed.
void spool_news_note(void);

// Serves WIRE_AWAIT_CHANGES. A link has one such request, and a second takes its place.
void spool_news_await(struct sender sender, struct wire_view request);
void spool_news_drop_link(const struct backlog *outbox);
