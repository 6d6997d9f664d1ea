// The proxy that the environment names. libcurl would read that too, but we look up the names
// (net/dns.h), and so must know beforehand whether it is the proxy's that is needed.
#pragma once

#include "base/error.h"
#include "net/url.h"

// Sets *proxy to HTTPS_PROXY for an https URL that NO_PROXY does not exempt, or else to NULL. The
// caller frees it.
int proxy_find(const struct url *url, char **proxy, struct error *err);
