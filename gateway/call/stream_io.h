// The client's WebSocket, as a call that streams sees it.
#pragma once

#include "net/websocket.h"

struct call;

struct stream_io {
    struct op *socket;

    // Set by the call once it has said "started". Both may end it.
    struct call *call;
    void (*message)(struct call *call, bool is_text, const char *data, size_t length);
    void (*drained)(struct call *call);
};
