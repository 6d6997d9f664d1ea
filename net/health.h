// The answers to /healthz, /readyz and /metrics.
#pragma once

#include "net/request.h"

// Answers /healthz or /readyz and returns true, or returns false for another path.
// `last_error` is why the process is not ready, or NULL.
bool health_respond(struct http_request *request, const char *last_error);

void health_respond_with_metrics(struct http_request *request);
