#include "gateway/http/origin.h"

#include <string.h>
#include <strings.h>

#include "net/url.h"

static bool is_loopback(const struct url *url) {
    return url->host && !url->has_user && !*url->path &&
           (text_is_any_case(url->host, "localhost") || text_is(url->host, "::1") ||
            (text_starts(url->host, "127.") && url_host_is_address(url)));
}

static bool is_listed(const struct strings *allowed, const char *text) {
    for (size_t i = 0; i < allowed->count; i++) {
        const char *item = allowed->items[i];
        size_t length = strlen(item) - text_ends(item, "/");
        if (text_is(item, "*") || (strncasecmp(item, text, length) == 0 && !text[length]))
            return true;
    }
    return false;
}

// Whether no stranger can have pointed this name at us.
static bool is_known_host(const struct server *server, const char *host) {
    const struct strings *allowed = &server->options->allowed_hosts;
    auto_url url = { 0 };
    auto_free char *without_port = url_parse(host, "http", &url) && !url.has_user
                                       ? url_join_host(url.host, URL_NO_PORT)
                                       : NULL;
    return is_loopback(&url) || is_listed(allowed, host) ||
           (without_port && is_listed(allowed, without_port));
}

int origin_check_host(const struct server *server, const struct http_request *request,
                      struct error *err) {
    const char *host = http_header(request, "Host");
    bool takes_any =
        !server->options->allowed_hosts.count && !http_server_is_loopback(server->http);
    if (!host || takes_any || is_known_host(server, host))
        return 0;
    return error_set(err, ERR_FORBIDDEN,
                     "the Host '%.100s' is not allowed; add it to --allowed-hosts", host);
}

// Behind a proxy that rewrites the Host, only the browser can tell that the page is ours.
static bool is_our_own(const struct server *server, const struct http_request *request,
                       const char *origin) {
    const char *host = http_header(request, "Host");
    auto_url url = { 0 };
    auto_free char *authority = url_parse(origin, NULL, &url) ? url_authority(&url) : NULL;
    if (!host || !authority)
        return false;
    if (text_is_any_case(authority, host))
        return url_host_is_address(&url) || is_known_host(server, host);
    return text_is(http_header(request, "Sec-Fetch-Site"), "same-origin") &&
           is_known_host(server, host);
}

int origin_check(const struct server *server, struct http_request *request, struct error *err) {
    const char *origin = http_header(request, "Origin");
    if (!origin)
        return 0;
    if (!is_our_own(server, request, origin) &&
        !is_listed(&server->options->allowed_origins, origin))
        return error_set(err, ERR_FORBIDDEN,
                         "the Origin '%.100s' is not allowed; add it to --allowed-origins", origin);
    http_add_header(request, "Access-Control-Allow-Origin", origin);
    http_add_header(request, "Access-Control-Expose-Headers", "Mcp-Session-Id");
    http_add_header(request, "Vary", "Origin");
    return 0;
}
