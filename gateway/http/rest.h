// The routes under /v1 that answer with JSON.
#pragma once

#include "gateway/http/server.h"

void rest_serve_tool(const struct incoming *incoming);

// This host's apps that the key sees, as entries (match.h). Peers route calls by it.
void rest_serve_apps(const struct incoming *incoming);
