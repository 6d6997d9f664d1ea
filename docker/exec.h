// A program run in a container, with its stdin and stdout as a stream.
// The stream is always drained, because an unread one freezes the container.
#pragma once

#include "docker/client.h"

struct docker_exec_request {
    const char *container; // a full ID
    const char *const *command;
    void (*opened)(void *owner); // the Engine has taken it on
    // `output` holds the stdout that was not consumed. The owner keeps it bounded.
    void (*received)(void *owner, struct buf *output);
    // The last callback; `err` is never NULL, and quotes the start of stderr.
    op_done *closed;
    void *owner;
};

void docker_exec_start(struct docker *docker, struct op **slot,
                       const struct docker_exec_request *request);

// The same stream for the first process of a container that has not been started. It takes no
// `command`, and the container may be given by its name.
void docker_attach_start(struct docker *docker, struct op **slot,
                         const struct docker_exec_request *request);

// These take the operation in the slot, once something has been received.
void docker_exec_send(struct op *op, const void *data, size_t length);
size_t docker_exec_backlog(struct op *op);
