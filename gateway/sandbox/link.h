// One long-lived stream to a sandbox's runner, which carries all calls to that sandbox.
// Cancelling the operation closes it. Every frame that arrives is untrusted.
#pragma once

#include "base/buf.h"
#include "base/op.h"
#include "common/wire/frame.h"

// The stream of bytes under a link. It reaches a runner, and knows nothing of frames.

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

enum link_end {
    LINK_UNOPENED, // the Engine failed, which says nothing about the runner
    LINK_BROKEN,
    LINK_SILENT,        // no hello came in time
    LINK_OTHER_VERSION, // of the wire
};

struct link_hooks {
    void (*ready)(void *owner, struct wire_view hello);
    void (*late)(void *owner); // a request has had no answer in time, and is about to be told so
    void (*closed)(void *owner, enum link_end how, const struct error *err); // the last callback
    void *owner;
};

// `err` is ERR_DISCONNECTED if the link ended or the time ran out. `is_late` tells the second,
// and also a helper process that the runner had to kill.
struct link_reply {
    struct wire_view fields;
    bool is_late;
};
typedef void link_done(void *owner, const struct link_reply *reply, const struct error *err);

void link_open(const struct transport *transport, void *context, struct op **slot,
               const char *container_id, double hello_timeout, const struct link_hooks *hooks);

// The rest take the operation in the slot, which may be empty.
bool link_is_ready(struct op *link);

// If the link is not ready, the request fails as though it had just ended. A timeout of 0 is none.
void link_request(struct op *link, struct op **slot, enum wire_type type,
                  const struct wire_out *fields, double timeout, link_done *done, void *owner);
// The same with no reply, and so with no word of a failure.
void link_tell(struct op *link, enum wire_type type, const struct wire_out *fields);
