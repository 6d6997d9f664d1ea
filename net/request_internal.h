// The inside of a request, for the server and for WebSockets. Private to net/.
#pragma once

#include <ev.h>
#include <microhttpd.h>

#include "base/op.h"
#include "net/connection.h"
#include "net/request.h"
#include "net/upgraded.h"

struct http_request {
    struct node node;
    struct connections *all;
    struct MHD_Connection *library;
    struct connection *connection;
    const char *method, *path;
    char peer[64];

    struct buf body;
    size_t body_limit;
    struct claim body_claim, answer_claim;
    struct error body_error;
    http_body_done *body_done;
    void (*handed_over)(void *owner, const struct upgraded_socket *socket);
    void (*hang_up)(void *owner);
    void *owner;

    struct buf headers; // name and value, each ending with a NUL
    struct MHD_Response *response;
    unsigned status;
    struct buf stream;
    bool suspended, watched, queued, stream_ended, abandoned;
};

// The library's callbacks, and what the server does to a request whose client has gone.
enum MHD_Result request_advance(void *all, struct MHD_Connection *library, const char *path,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_size, void **state);
void request_complete(void *all, struct MHD_Connection *library, void **state,
                      enum MHD_RequestTerminationCode why);
void request_abandon(struct http_request *request);

// Gives the connection to another protocol, which also writes the 101. The library's own way of
// doing so moves TLS through a buffer of 8 bytes, so the request is simply left suspended.
void request_hand_over(struct http_request *request,
                       void (*ready)(void *owner, const struct upgraded_socket *socket),
                       void (*hang_up)(void *owner), void *owner);
void request_release(void *request); // closes such a connection

// Makes `claim` that many bytes of the key's share of bodies. A small amount is always granted.
int request_claim(struct http_request *request, struct claim *claim, size_t bytes,
                  struct error *err);
