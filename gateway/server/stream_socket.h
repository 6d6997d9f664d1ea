// The WebSocket route. Its first message starts a call of the stream tool, and the call's result
// is its last. docs/streams.md has the protocol.
#pragma once

#include "gateway/auth/caller.h"
#include "net/websocket.h"

struct call;

struct channel {
    struct node node;
    struct caller caller;
    struct op *socket, *call_slot, *deadline;
    bool has_ended;

    // Set by the call once it has said "started". Both may end it.
    struct call *call;
    void (*message)(struct call *call, bool is_text, const char *data, size_t length);
    void (*drained)(struct call *call);
};

void stream_socket_serve(const struct caller *caller, struct http_request *request);
void stream_sockets_close(struct gateway *gateway);
