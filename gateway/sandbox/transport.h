// The stream of bytes under a link. It reaches a runner, and knows nothing of frames.
#pragma once

#include "base/buf.h"
#include "base/op.h"

struct transport_hooks {
    void (*opened)(void *owner); // from now on, silence is the runner's fault
    // `input` holds all that arrived and was not consumed. The owner keeps it bounded.
    void (*received)(void *owner, struct buf *input);
    op_done *closed; // the last callback; ERR_CONFLICT is a sandbox that is not running
    void *owner;
};

struct transport {
    // Starts an operation; cancelling it closes the stream.
    void (*open)(void *context, struct op **slot, const char *container_id,
                 const struct transport_hooks *hooks);
    // These take that operation, once something has been received. Neither calls back.
    void (*send)(struct op *op, const void *data, size_t length);
    size_t (*backlog)(struct op *op);
};

// A Docker exec of `runner link`. Its context is a struct docker.
extern const struct transport transport_exec;
