// Resolves a name as an app's glibc would. Docker writes ndots:0 in resolv.conf, with which musl
// never tries the search domains.
#pragma once

#include <netdb.h>

// As getaddrinfo, for a stream.
int resolve_host(const char *host, const char *port, struct addrinfo **all);
