// What an HTTP server knows of its clients' connections, together and one by one. Private to net/.
#pragma once

#include <ev.h>

#include "base/op.h"

struct http_request;

struct connections {
    struct MHD_Daemon *daemon;
    void (*handle)(void *owner, struct http_request *request);
    void *owner;
    ev_io hang_ups; // our epoll set, of the connections that are suspended
    struct op *next_run;
    struct list requests;
    size_t count, body_bytes, answer_bytes;
    bool is_running, has_work;
};

struct connection {
    int fd;
    struct op *deadline;
    bool has_unread_body;
};

// Lets the library do what is due.
void connections_run(struct connections *all);
// Makes the library run again on the loop's next turn. Resuming a connection does not.
void connections_wake(struct connections *all);

// Closes the connection unless this is called again in time; 0 lifts the deadline.
void connection_allow(struct connection *connection, double seconds);
