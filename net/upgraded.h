// A connection that HTTP hands over to another protocol with "101 Switching Protocols".
// For a client, libcurl connects and does TLS, but has no way to write after such an answer.
#pragma once

#include <gnutls/gnutls.h>

#include "net/transfer.h"

struct upgraded_hooks {
    void (*opened)(void *owner); // optional
    // `input` holds all that arrived and was not consumed. The owner keeps it bounded.
    void (*received)(void *owner, struct buf *input);
    void (*drained)(void *owner); // optional: all that was queued has been sent
    // The last callback. If the server refused, `status` is its answer and `body` what it said.
    void (*closed)(void *owner, int status, const struct buf *body, const struct error *err);
    void *owner;
};

struct upgraded_request {
    const struct endpoint *endpoint;
    const char *method, *path;
    const char *const *headers; // including Upgrade
    const char *body;           // may be NULL
    double timeout;             // until it is open
};

// A server's side of an upgrade.
struct upgraded_socket {
    int fd;
    gnutls_session_t tls;          // or NULL
    void (*release)(void *handle); // closes the socket
    void *handle;
};

void upgraded_start(struct op **slot, const struct upgraded_request *request,
                    const struct upgraded_hooks *hooks);
void upgraded_adopt(struct op **slot, const struct upgraded_socket *socket,
                    const struct upgraded_hooks *hooks);

// These take the operation in the slot, once it is open. None calls back before it returns.
void upgraded_send(struct op *op, const void *data, size_t length);
size_t upgraded_backlog(struct op *op);
void upgraded_pause(struct op *op, bool paused); // stops reading, for back-pressure

// Whether the other side's kernel has acknowledged nothing for this long, though it was asked to.
bool upgraded_is_unacknowledged(struct op *op, double seconds);
