// A web page can reach a port on its visitor's machine, under its own name or as another origin.
// These refuse both.
#pragma once

#include "gateway/http/server.h"

int origin_check_host(const struct server *server, const struct http_request *request,
                      struct error *err);
// After that one. If the request has an Origin that is allowed, this adds the headers of CORS.
int origin_check(const struct server *server, struct http_request *request, struct error *err);
