// URLs and "host:port" addresses, taken apart by libcurl.
#pragma once

#include <stdbool.h>

enum { URL_NO_PORT = -1 };

// The strings are owned. They are NULL after a failed parse, and never otherwise.
struct url {
    char *scheme; // in lower case
    char *host;   // an IPv6 address has no brackets here
    int port;
    char *path;    // with its escapes, and without one final slash: "" for the root
    char *target;  // the path and the query, as a request names them
    bool has_user; // a user or a password, which are dropped
    bool has_query;
};

// Text with no scheme gets `scheme`, or is refused if that is NULL. Free the URL either way.
bool url_parse(const char *text, const char *scheme, struct url *url);
// Reads "host:port", or ":port" for every interface, or "port" for loopback.
bool url_parse_listener(const char *text, struct url *url);
void url_free(struct url *url);
#define auto_url __attribute__((cleanup(url_free))) struct url

// The port that a scheme such as https or postgres implies, or 0.
int url_usual_port(const char *scheme);
// Whether the host is an IP address, and so needs no name server.
bool url_host_is_address(const struct url *url);

// The caller frees what these return.
char *url_join_host(const char *host, int port); // "host", "host:80" or "[::1]:80"
char *url_authority(const struct url *url);
char *url_base(const struct url *url); // to which a path can be added
