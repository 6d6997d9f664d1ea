// JSON-RPC messages, as the gateway and the stdio bridge both write them for MCP.
#pragma once

#include "base/json.h"

#define MCP_META_VERSION "io.modelcontextprotocol/protocolVersion"

enum { JSONRPC_INTERNAL_ERROR = -32603 };

// Both give a reference. `id` may be NULL.
json_object *jsonrpc_message(json_object *id);
json_object *jsonrpc_error(json_object *id, int code, const char *text);
