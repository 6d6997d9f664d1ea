// The gateway: lets holders of keys work in sandboxes, over MCP, REST and a WebSocket.
#pragma once

#include "gateway/apps/local.h"
#include "gateway/apps/peers.h"
#include "gateway/auth/audit.h"
#include "gateway/auth/keyring.h"
#include "gateway/sandbox/session.h"
#include "net/server.h"

enum { GATEWAY_MAX_CALLS = 512, GATEWAY_MAX_CALLS_PER_KEY = 256 };

struct gateway_options {
    char *listen, *keys_file, *audit_log, *tls_cert, *tls_key, *tls_ca, *node;
    struct strings allowed_origins, allowed_hosts, peers;
};

struct gateway {
    const struct site *site;
    const struct gateway_options *options;
    struct http_server *server;
    struct keyring keyring;
    struct audit audit;
    struct local_apps local_apps;
    struct sessions sessions;
    struct peers peers;
    struct list calls, mcp_exchanges, channels, archive_users;
    struct op *key_check;
};

// The site and the options outlive it.
struct gateway *gateway_start(const struct site *site, const struct gateway_options *options,
                              struct error *err);

// Answers the open calls with an error, and leaves their jobs running.
void gateway_free(struct gateway *gateway);

// Lends why it cannot serve just now, or NULL.
const char *gateway_last_error(const struct gateway *gateway);

void gateway_update_metrics(const struct gateway *gateway);
