// What the routes share. The gateway sets it up, and it outlives every request.
#pragma once

#include <stdint.h>

#include "base/text.h"
#include "base/turns.h"
#include "gateway/auth/audit_file.h"
#include "gateway/dispatch/dispatch.h"
#include "gateway/notices/outbox.h"
#include "net/server.h"

// The gateway's settings.

struct gateway_options {
    char *listen, *keys_file, *audit_log, *tls_cert, *tls_key, *tls_ca, *node, *state_dir;
    struct outbox_options notify;
    bool has_console;
    double keep, audit_keep, approval_expiry;
    int64_t keep_size, snapshot_size, audit_share;
    struct strings allowed_origins, allowed_hosts, peers;
};

struct server {
    const struct gateway_options *options;
    struct http_server *http;
    struct dispatcher *dispatcher;
    const struct audit_file *audit_file;
    struct list mcp_exchanges, stream_sockets, tickets;
    struct budget feeds;
    struct turns exchanges;
};

// A request whose key has been checked. The caller is lent until the route's function returns.
struct incoming {
    struct server *server;
    const struct caller *caller;
    struct http_request *request;
    const struct tool *tool; // the route's own, if it streams
};

// Records a request that was refused before it became a call. `tool` may be NULL.
void server_audit_refusal(const struct server *server, const struct caller *caller,
                          const char *tool, const struct error *err);

// Lends why it cannot serve just now, or NULL.
const char *server_last_error(const struct server *server);

void server_update_metrics(const struct server *server);

// A key that reaches only some apps gets only the gauges, counted over those apps and its own
// calls.
void server_write_metrics(const struct server *server, const struct key *key, struct buf *out);
