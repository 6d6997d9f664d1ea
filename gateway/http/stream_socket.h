// The WebSocket routes. The first message starts a call of the route's tool, and the call's result
// is the last. docs/api.md has the protocol.
#pragma once

#include "gateway/http/server.h"

void stream_socket_serve(const struct incoming *incoming);
void stream_sockets_close(struct server *server);
