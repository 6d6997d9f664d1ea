// Gateways' connections. A gateway execs `runner link`, which hands its own stdin and stdout to
// PID 1 and then only waits, so that frames pass through no extra process.
#pragma once

#include "runner/core/reply.h"

struct link_handlers {
    void (*greet)(struct backlog *outbox);
    void (*handle)(struct sender sender, const struct wire_frame *frame);
    void (*drop)(struct backlog *outbox);          // just before its link is freed
    bool (*is_busy)(const struct backlog *outbox); // optional: no more requests are read meanwhile
    // Optional: the pipe to which the STDIN of this request may be written early, or -1.
    int (*find_stdin)(const struct backlog *outbox, const struct wire_frame *frame);
};

int links_open(struct link_handlers handlers);
void links_turn(void);
// Sends what the outbox has, and then this many bytes that wait in the pipe `from`. They are copied
// only as far as the link cannot take them at once.
void links_splice(struct backlog *outbox, int from, size_t length);
// Handles the whole frames in `input`, and takes them out. Returns false if one is too large.
bool links_serve_input(struct wire_out *input, struct backlog *outbox,
                       const struct link_handlers *handlers);

// The whole of `runner link`. Returns the exit status.
int links_lend_stdio(void);
