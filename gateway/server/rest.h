// The routes under /v1 that answer with JSON.
#pragma once

#include "gateway/auth/caller.h"

void rest_serve_tool(const struct caller *caller, struct http_request *request);
void rest_serve_openapi(const struct caller *caller, struct http_request *request);

// This host's apps that the key sees, as entries (names.h). Peers route calls by it.
void rest_serve_apps(const struct caller *caller, struct http_request *request);
