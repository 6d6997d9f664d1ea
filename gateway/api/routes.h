// The gateway's routes and headers, for the gateway and for its clients.
#pragma once

#define ROUTE_MCP "/mcp"
#define ROUTE_TOOLS "/v1/tools/"
#define ROUTE_APPS "/v1/apps"
#define ROUTE_STREAM "/v1/stream"
#define ROUTE_COPY_IN "/v1/copy/in"
#define ROUTE_COPY_OUT "/v1/copy/out"
#define ROUTE_FORWARD "/v1/forward"
#define ROUTE_ACTIVITY "/v1/activity"
#define ROUTE_KEYS "/v1/keys"
#define ROUTE_APPROVALS "/v1/approvals"

// A gateway sends this header to its peers, which then answer for their own host alone.
#define HEADER_FORWARDED "Sidebox-Forwarded"
// A client sends this one with a read that it repeats, and the activity lists that once an hour.
#define HEADER_POLLING "Sidebox-Polling"

enum { API_MAX_BODY = 8 << 20 };
