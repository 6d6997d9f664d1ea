// Gateways' connections. A gateway execs `runner link`, which hands its own stdin and stdout to
// PID 1 and then only waits, so that frames pass through no extra process.
#pragma once

#include "runner/core/reply.h"

struct link_handlers {
    void (*greet)(struct backlog *outbox);
    void (*handle)(struct sender sender, const struct wire_frame *frame);
    void (*drop)(struct backlog *outbox);          // just before its link is freed
    bool (*is_busy)(const struct backlog *outbox); // optional: no more requests are read meanwhile
};

int links_open(struct link_handlers handlers);
void links_turn(void);
// Handles the whole frames in `input`, and takes them out. Returns false if one is too large.
bool links_serve_input(struct wire_out *input, struct backlog *outbox,
                       const struct link_handlers *handlers);

// The whole of `runner link`. Returns the exit status.
int links_lend_stdio(void);
