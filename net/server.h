// An HTTP server: libmicrohttpd on the loop, with limits on connections and on slow clients.
#pragma once

#include <stdbool.h>

#include "net/request.h"

struct http_options {
    const char *listen;             // "host:port", ":port" or "port"; port 0 picks a free one
    const char *tls_cert, *tls_key; // PEM files, or NULL
    // Runs once the headers are in. Before it returns, it responds or asks for the body.
    void (*handle)(void *owner, struct http_request *request);
    void *owner;
};

struct http_server;

struct http_server *http_server_start(const struct http_options *options, struct error *err);

// Sends the answers that are ready, and drops the rest. WebSockets must be closed first.
void http_server_stop(struct http_server *server);

const char *http_server_url(const struct http_server *server);
bool http_server_is_loopback(const struct http_server *server);

// Closes those of a key's connections that no call is using: idle, uploading or not reading.
void http_server_drop_key(struct http_server *server, const char *key);
