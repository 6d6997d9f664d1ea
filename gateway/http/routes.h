// What happens to a request before its body is read: its route, Origin and Host, and its key.
#pragma once

#include "gateway/api/keyfile.h"
#include "net/request.h"

// The server's handler; `gateway` is a struct gateway.
void routes_handle(void *gateway, struct http_request *request);

// Gives a reference to the OpenAPI document of what a key may use.
json_object *routes_describe(const struct key *key);
