// Where the answers to a gateway's requests go.
#pragma once

#include "common/wire/problem.h"
#include "runner/core/loop.h"

// The outbox is a link's, and also stands for that link. It lasts until the link is dropped.
struct sender {
    struct backlog *outbox;
    uint32_t number; // 0 if no answer is wanted
};

// Whether the gateway is so far behind that large answers should wait.
bool reply_is_congested(const struct backlog *outbox);

// Writes a WIRE_ERROR, with what the problem's errno means in a sandbox.
void reply_write_problem(const struct problem *problem, struct wire_out *out, uint32_t number);
void reply_send_problem(const struct problem *problem, struct sender to);
