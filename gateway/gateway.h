// The gateway: lets holders of keys work in sandboxes, over MCP, REST and a WebSocket.
#pragma once

#include "gateway/http/server.h"
#include "reconcile/site.h"

struct gateway;

// The site and the options outlive it.
struct gateway *gateway_start(const struct site *site, const struct gateway_options *options,
                              struct error *err);

// Answers the open calls with an error, and leaves their jobs running.
void gateway_free(struct gateway *gateway);

const char *gateway_url(const struct gateway *gateway);

// Lends why it cannot serve just now, or NULL.
const char *gateway_last_error(const struct gateway *gateway);

void gateway_update_metrics(const struct gateway *gateway);
void gateway_reopen_audit_log(struct gateway *gateway);
