// MCP over Streamable HTTP: the revisions with a handshake and the stateless one, on one URL.
#pragma once

#include "gateway/http/server.h"

void mcp_serve(const struct incoming *incoming);
