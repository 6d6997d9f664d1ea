// Gateways' connections. A gateway execs `runner link`, which hands its own stdin and stdout to
// PID 1 and then only waits, so that frames pass through no extra process.
#pragma once

#include "runner/core/reply.h"

struct link_handlers {
    void (*handle)(struct sender sender, const struct wire_frame *frame);
    void (*drop)(struct backlog *outbox); // just before its link is freed
};

int links_open(struct link_handlers handlers);
void links_turn(void);

// The whole of `runner link`. Returns the exit status.
int links_lend_stdio(void);
