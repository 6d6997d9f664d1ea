// What an HTTP server knows of its clients' connections, together and one by one. Private to net/.
#pragma once

#include <ev.h>

#include "base/op.h"
#include "common/budget.h"

struct http_request;

struct connections {
    struct MHD_Daemon *daemon;
    void (*handle)(void *owner, struct http_request *request);
    void *owner;
    ev_io hang_ups; // our epoll set, of the connections that are suspended
    struct op *next_run;
    struct list open, requests; // the first has the longest idle in front
    struct budget places, bodies, answers;
    bool is_running, has_work;
};

enum { CONNECTION_KEY_SIZE = 65 };

struct connection {
    struct node node;
    struct connections *all;
    int fd;
    char key[CONNECTION_KEY_SIZE]; // whose shares it uses: that of its last request, or ""
    struct claim place;
    struct http_request *request; // NULL while it is idle
    struct op *deadline;
    bool has_unread_body;
};

// Lets the library do what is due.
void connections_run(struct connections *all);
// Makes the library run again on the loop's next turn. Resuming a connection does not.
void connections_wake(struct connections *all);

// Closes the connection unless this is called again in time; 0 lifts the deadline.
void connection_allow(struct connection *connection, double seconds);

// Counts the connection as the key's, and closes idle ones of that key to make room. Returns false
// if that was not enough.
bool connection_assign(struct connection *connection, const char *key);

// The library notices on its next run, but the place is free at once.
void connection_close(struct connection *connection);
