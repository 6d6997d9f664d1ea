// Reads one MCP message and works out its answer, for all but the running of a tool. Pure.
#pragma once

#include "gateway/api/jsonrpc.h"
#include "gateway/tools/table.h"

enum { MCP_MAX_BATCH = 16 };

// The values of the request's MCP headers, or NULL.
struct mcp_headers {
    const char *version, *method, *name;
};

struct mcp_message {
    enum {
        MCP_ANSWER,   // send `answer` with `status`
        MCP_ACCEPTED, // nothing to do or say
        MCP_CANCEL,   // of the request with `id`
        MCP_CALL,
        MCP_BATCH, // `whole` is an array of up to MCP_MAX_BATCH messages
    } kind;
    int status;
    json_object *answer, *whole;
    bool is_modern, opens_session;

    // Lent from `whole`.
    json_object *id, *arguments, *progress_token;
    const char *tool_name;
    const struct tool *tool;
};

void mcp_message_read(struct mcp_message *message, const struct buf *body,
                      const struct mcp_headers *headers, const struct key *key);
// One message of a batch.
void mcp_message_read_member(struct mcp_message *message, json_object *whole,
                             const struct key *key);
void mcp_message_free(struct mcp_message *message);

// These give a reference. A refused call is a result too, so that the model gets to read why.
json_object *mcp_call_answer(const struct mcp_message *call, json_object *result,
                             const struct error *err);
json_object *mcp_progress(const struct mcp_message *call, int64_t seconds);
