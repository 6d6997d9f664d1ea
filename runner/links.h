// Gateways' connections. A gateway execs `runner link`, which hands its own stdin and stdout to
// PID 1 and then only waits, so that frames pass through no extra process.
#pragma once

#include "runner/loop.h"

struct link {
    struct link *next;
    int socket, in, out;
    bool in_is_wide, out_is_wide;
    struct wire_out input;
    struct backlog output;
};

// Where the answer to a request goes. The link lasts until requests_drop_link is called for it.
struct sender {
    struct link *link;
    uint32_t number;
};

int links_open(void);
void links_turn(void);

// Whether its gateway is so far behind that large answers should wait.
bool link_is_congested(const struct link *link);

// The whole of `runner link`. Returns the exit status.
int links_lend_stdio(void);
