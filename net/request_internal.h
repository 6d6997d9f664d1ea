// What the files of http/ share.
#pragma once

#include <ev.h>
#include <microhttpd.h>

#include "base/op.h"
#include "net/server.h"
#include "net/upgraded.h"

struct http_server {
    struct http_options options;
    struct MHD_Daemon *daemon;
    ev_io work, hang_ups; // the library's epoll set, and ours for suspended connections
    struct op *next_run;
    struct list requests, lingering;
    size_t connections, body_bytes, answer_bytes;
    char *url;
    bool is_loopback, is_running, has_work;
};

struct connection {
    int fd;
    struct op *deadline;
    bool has_unread_body;
};

struct http_request {
    struct node node;
    struct http_server *server;
    struct MHD_Connection *library;
    struct connection *connection;
    const char *method, *path;
    char peer[64];

    struct buf body;
    size_t body_limit, body_charged, answer_charged;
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

// Makes the library run again on the loop's next turn. Resuming a connection does not.
void server_wake(struct http_server *server);

// Closes the connection unless this is called again in time; 0 lifts the deadline.
void connection_allow(struct connection *connection, double seconds);

// The library's callbacks, and what the server does to a request whose client has gone.
enum MHD_Result request_advance(void *server, struct MHD_Connection *library, const char *path,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_size, void **state);
void request_complete(void *server, struct MHD_Connection *library, void **state,
                      enum MHD_RequestTerminationCode why);
void request_abandon(struct http_request *request);

// Gives the connection to another protocol, which also writes the 101. The library's own way of
// doing so moves TLS through a buffer of 8 bytes, so the request is simply left suspended.
void request_hand_over(struct http_request *request,
                       void (*ready)(void *owner, const struct upgraded_socket *socket),
                       void (*hang_up)(void *owner), void *owner);
void request_release(void *request); // closes such a connection

// Reads and drops what a refused client is still sending. Closing at once would reset the
// connection, and the client would lose our answer.
void linger_start(struct list *lingering, int fd);
void linger_stop_all(struct list *lingering);
