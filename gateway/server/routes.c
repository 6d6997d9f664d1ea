#include "gateway/server/routes.h"

#include <string.h>

#include "api/errors.h"
#include "api/routes.h"
#include "base/metrics.h"
#include "gateway/server/mcp.h"
#include "gateway/server/rest.h"
#include "gateway/server/stream_socket.h"
#include "gateway/tools/table.h"
#include "net/health.h"
#include "net/url.h"

#define HOW_TO_SEND_A_KEY "Send a key in the header `Authorization: Bearer KEY`; there is no OAuth"

static void serve_metrics(const struct visit *visit) {
    auto_buf text = { 0 };
    server_write_metrics(visit->server, visit->caller->key, &text);
    http_respond(visit->request, 200, METRICS_CONTENT_TYPE, buf_text(&text));
}

static const struct route {
    const char *path; // one that ends in a slash is a prefix
    const char *method, *via;
    void (*serve)(const struct visit *visit);
    const struct tool *tool; // if it streams
} routes[] = {
    { ROUTE_MCP, "POST", "mcp", mcp_serve },
    { ROUTE_TOOLS, "POST", "rest", rest_serve_tool },
    { ROUTE_STREAM, "GET", "stream", stream_socket_serve, &tool_stream },
    { ROUTE_COPY_IN, "GET", "stream", stream_socket_serve, &tool_copy_in },
    { ROUTE_COPY_OUT, "GET", "stream", stream_socket_serve, &tool_copy_out },
    { ROUTE_APPS, "GET", "rest", rest_serve_apps },
    { "/v1/openapi.json", "GET", "rest", rest_serve_openapi },
    { "/metrics", "GET", "rest", serve_metrics },
};

static const struct route *find_route(const char *path) {
    for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
        if (!text_starts(path, route->path))
            continue;
        const char *rest = path + strlen(route->path);
        if (text_ends(route->path, "/") || !*rest || text_is(rest, "/"))
            return route;
    }
    return NULL;
}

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

static bool allows_host(const struct server *server, const char *host) {
    const struct strings *allowed = &server->options->allowed_hosts;
    if (!allowed->count && !http_server_is_loopback(server->http))
        return true;
    auto_url url = { 0 };
    auto_free char *without_port = url_parse(host, "http", &url) && !url.has_user
                                       ? url_join_host(url.host, URL_NO_PORT)
                                       : NULL;
    return is_loopback(&url) || is_listed(allowed, host) ||
           (without_port && is_listed(allowed, without_port));
}

static bool is_our_own_origin(const char *origin, const char *host) {
    auto_url url = { 0 };
    auto_free char *authority = url_parse(origin, NULL, &url) ? url_authority(&url) : NULL;
    return is_loopback(&url) && text_is_any_case(authority, host);
}

// A web page can reach a port on its visitor's machine, under its own name or as another origin.
static int check_browser_headers(const struct server *server, struct http_request *request,
                                 struct error *err) {
    const struct gateway_options *options = server->options;
    const char *host = http_header(request, "Host"), *origin = http_header(request, "Origin");
    if (host && !allows_host(server, host))
        return error_set(err, ERR_FORBIDDEN,
                         "the Host '%.100s' is not allowed; add it to --allowed-hosts", host);
    if (!origin)
        return 0;
    if (!is_our_own_origin(origin, host) && !is_listed(&options->allowed_origins, origin))
        return error_set(err, ERR_FORBIDDEN,
                         "the Origin '%.100s' is not allowed; add it to --allowed-origins", origin);
    http_add_header(request, "Access-Control-Allow-Origin", origin);
    http_add_header(request, "Access-Control-Expose-Headers", "Mcp-Session-Id");
    http_add_header(request, "Vary", "Origin");
    return 0;
}

static bool serve_preflight(struct http_request *request, const struct route *route) {
    if (!text_is(http_method(request), "OPTIONS") || !http_header(request, "Origin"))
        return false;
    http_add_header(request, "Access-Control-Allow-Methods", route->method);
    http_add_header(request, "Access-Control-Allow-Headers", "Authorization, *");
    http_respond(request, 204, NULL, "");
    return true;
}

static int authenticate(struct keyring *keyring, struct caller *caller,
                        struct http_request *request, struct error *err) {
    const char *header = http_header(request, "Authorization");
    if (!header || strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0 ||
        !header[strlen("Bearer ")])
        return error_set(err, ERR_UNAUTHORIZED, "there is no key. " HOW_TO_SEND_A_KEY);
    auto_free char *secret = text_tidy(header + strlen("Bearer "));
    struct key *key = keyring_check(keyring, secret, err);
    if (!key)
        return -1;
    caller->key = key_keep(key);
    if (caller->sees_peers)
        caller->secret = TAKE(secret);
    return 0;
}

static void refuse_method(struct http_request *request, const struct route *route) {
    struct error err;
    error_format(&err, ERR_INVALID, "this route takes %s", route->method);
    auto_json *body = errors_describe(&err);
    http_add_header(request, "Allow", route->method);
    http_respond_json(request, 405, body);
}

static int admit(struct server *server, struct caller *caller, struct http_request *request,
                 const struct route *route, struct error *err) {
    if (check_browser_headers(server, request, err) < 0)
        return -1;
    if (serve_preflight(request, route))
        return 0;
    if (authenticate(server->dispatcher->keyring, caller, request, err) < 0 ||
        http_assign(request, caller->key->digest.hex, err) < 0)
        return -1;
    if (text_is(http_method(request), route->method))
        route->serve(&(struct visit){ server, caller, request, route->tool });
    else
        refuse_method(request, route);
    return 0;
}

void routes_handle(void *owner, struct http_request *request) {
    struct server *server = owner;
    const struct services *services = &server->dispatcher->services;
    bool has_peers = server->options->peers.count;
    bool is_forwarded = http_header(request, HEADER_FORWARDED);
    if (is_forwarded && has_peers)
        peers_introduce(services->peers, local_apps_node(services->local_apps), request);
    if (health_respond(request, server_last_error(server)))
        return;
    const char *path = http_path(request);
    const struct route *route = find_route(path);
    if (!route) {
        // Clients with no key look for OAuth routes, and show their users this answer.
        errors_respond(request,
                       &(struct error){ ERR_NOT_FOUND,
                                        "no such route. MCP is at /mcp, and /v1/openapi.json "
                                        "lists the rest. " HOW_TO_SEND_A_KEY });
        return;
    }
    __attribute__((cleanup(caller_free))) struct caller caller = {
        .via = route->via, .is_forwarded = is_forwarded, .sees_peers = has_peers && !is_forwarded
    };
    snprintf(caller.peer, sizeof caller.peer, "%s", http_peer(request));
    struct error err;
    if (admit(server, &caller, request, route, &err) < 0) {
        server_audit_refusal(server, &caller,
                             text_starts(path, ROUTE_TOOLS) ? path + strlen(ROUTE_TOOLS) : NULL,
                             &err);
        errors_respond(request, &err);
    }
}
