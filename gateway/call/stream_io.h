// The client's WebSocket, as a call that streams sees it.
#pragma once

#include "common/budget.h"
#include "gateway/api/stream.h"
#include "net/websocket.h"

struct call;

struct stream_io {
    struct op *socket;
    struct claim place; // among its key's open calls, from the handshake on

    bool awaits_input; // its job's stdin is open

    // Set by the call once it has said "started". Both may end it.
    struct call *call;
    void (*message)(struct call *call, bool is_text, const char *data, size_t length);
    void (*drained)(struct call *call);
};

// How many bytes may wait in each direction. A key with many calls open gets little for each, so
// that its streams together stay small.
static inline size_t stream_io_window(const struct stream_io *io) {
    enum { MANY_CALLS = 16, NARROW = 32 * 1024 };
    return claim_total(&io->place) > MANY_CALLS ? NARROW : STREAM_FULL;
}
