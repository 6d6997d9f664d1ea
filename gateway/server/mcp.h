// MCP over Streamable HTTP: the revisions with a handshake and the stateless one, on one URL.
#pragma once

#include "gateway/auth/caller.h"

void mcp_serve(const struct caller *caller, struct http_request *request);
