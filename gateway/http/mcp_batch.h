// Answers a batch of MCP messages, which the revision 2025-03-26 allows. Its calls run side by
// side.
#pragma once

#include "gateway/dispatch/dispatch.h"
#include "gateway/http/mcp_message.h"

struct mcp_batch_request {
    json_object *messages;
    struct dispatch_request usual; // all of a call but its tool, its arguments and its callback
    // For each message that is not a call, before its answer is taken.
    void (*note)(void *owner, const struct mcp_message *message);
    void (*done)(void *owner, json_object *answers); // lent, and maybe empty
    void *owner;
};

void mcp_batch_start(struct dispatcher *dispatcher, struct op **slot,
                     const struct mcp_batch_request *request);
