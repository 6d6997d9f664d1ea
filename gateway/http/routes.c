#include "gateway/http/routes.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/metrics.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/http/console.h"
#include "gateway/http/exchange.h"
#include "gateway/http/mcp.h"
#include "gateway/http/openapi.h"
#include "gateway/http/origin.h"
#include "gateway/http/rest.h"
#include "gateway/http/stream_socket.h"
#include "gateway/http/tickets.h"
#include "gateway/tools/table.h"
#include "net/health.h"

#define HOW_TO_SEND_A_KEY "Send a key in the header `Authorization: Bearer KEY`; there is no OAuth"
#define ROUTE(...) (&(const struct route){ __VA_ARGS__ })

static void serve_metrics(const struct incoming *incoming) {
    auto_buf text = { 0 };
    server_write_metrics(incoming->server, incoming->caller->key, &text);
    http_respond(incoming->request, 200, METRICS_CONTENT_TYPE, buf_text(&text));
}

static void serve_openapi(const struct incoming *incoming) {
    auto_json *document = routes_describe(incoming->caller->key);
    http_respond_json(incoming->request, 200, document);
}

extern const struct route route_activity, route_call, route_cast, route_stop, route_approvals,
    route_approval, route_decide, route_end_grant, route_outlook, route_own_key, route_keys,
    route_create_key, route_revoke, route_overview, route_usage;

static const struct route *const routes[] = {
    ROUTE("POST", ROUTE_MCP, "mcp", mcp_serve),
    ROUTE("POST", ROUTE_TOOLS, .serve = rest_serve_tool),
    ROUTE("GET", ROUTE_STREAM, "stream", stream_socket_serve, &tool_stream),
    ROUTE("GET", ROUTE_COPY_IN, "stream", stream_socket_serve, &tool_copy_in),
    ROUTE("GET", ROUTE_COPY_OUT, "stream", stream_socket_serve, &tool_copy_out),
    ROUTE("GET", ROUTE_FORWARD, "stream", stream_socket_serve, &tool_forward),
    ROUTE("GET", ROUTE_APPS, .serve = rest_serve_apps),
    ROUTE("GET", "/v1/openapi.json", .serve = serve_openapi),
    ROUTE("GET", "/metrics", .serve = serve_metrics),
    &route_overview,
    &route_usage,
    &route_activity,
    &route_call,
    &route_cast,
    &route_stop,
    &route_approvals,
    &route_approval,
    &route_decide,
    &route_end_grant,
    &route_outlook,
    &route_own_key,
    &route_keys,
    &route_create_key,
    &route_revoke,
    &route_tickets,
    NULL,
};

json_object *routes_describe(const struct key *key) {
    return openapi_document(routes, key);
}

// What a request's path and method lead to.
struct way {
    const struct route *route; // if none has the method, another with that path
    struct buf methods;        // of all with that path
    char *id;
};

static void way_free(struct way *way) {
    buf_free(&way->methods);
    free(way->id);
}

static bool path_matches(const char *pattern, const char *path, char **id) {
    size_t fixed = strcspn(pattern, "{"), length = 0;
    if (strncmp(path, pattern, fixed) != 0)
        return false;
    const char *rest = path + fixed,
               *after = pattern[fixed] ? pattern + fixed + strlen("{id}") : "";
    if (pattern[fixed] && !((length = strcspn(rest, "/")) && text_starts(rest + length, after)))
        return false;
    const char *end = rest + length + strlen(after);
    if (!text_ends(pattern, "/") && *end && !text_is(end, "/"))
        return false;
    xreplace(id, length ? xstrndup(rest, length) : NULL);
    return true;
}

static void find_way(struct way *way, const struct http_request *request) {
    for (const struct route *const *at = routes, *route; (route = *at); at++) {
        if (!path_matches(route->path, http_path(request), &way->id))
            continue;
        buf_join(&way->methods, ", ", route->method);
        if (!way->route || text_is(route->method, http_method(request)))
            way->route = route;
    }
}

static bool serve_preflight(struct http_request *request, const struct way *way) {
    if (!text_is(http_method(request), "OPTIONS") || !http_header(request, "Origin"))
        return false;
    http_add_header(request, "Access-Control-Allow-Methods", way->methods.data);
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
    caller->ended_key = key ? NULL : keyring_name_ended(keyring, secret);
    if (!key)
        return -1;
    caller->key = key_keep(key);
    if (caller->sees_peers)
        caller->secret = TAKE(secret);
    return 0;
}

static void refuse_method(struct http_request *request, const struct way *way) {
    struct error err;
    error_format(&err, ERR_INVALID, "this route takes %s", way->methods.data);
    auto_json *body = errors_describe(&err);
    http_add_header(request, "Allow", way->methods.data);
    http_respond_json(request, 405, body);
}

static int admit(struct server *server, struct caller *caller, struct http_request *request,
                 struct way *way, struct error *err) {
    const struct route *route = way->route;
    auto_json *query = route->tool ? http_query(request) : NULL;
    const char *ticket = json_get_text(query, "ticket");
    // A ticket's origin was checked when it was made.
    if (origin_check_host(server, request, err) < 0 ||
        (!ticket && origin_check(server, request, err) < 0))
        return -1;
    if (serve_preflight(request, way))
        return 0;
    if ((ticket ? tickets_redeem(server, ticket, http_header(request, "Origin"), caller, err)
                : authenticate(server->dispatcher->keyring, caller, request, err)) < 0 ||
        http_assign(request, caller->key->digest.hex, err) < 0)
        return -1;
    struct incoming incoming = { server, caller, request, route->tool };
    if (!text_is(http_method(request), route->method))
        refuse_method(request, way);
    else if (route->serve)
        route->serve(&incoming);
    else
        exchange_start(&incoming, route, TAKE(way->id));
    return 0;
}

static void serve_without_key(const struct server *server, struct http_request *request) {
    // Clients with no key look for OAuth routes, and show their users this answer.
    struct error err = {
        ERR_NOT_FOUND,
        "no such route. MCP is at /mcp, and /v1/openapi.json lists the rest. " HOW_TO_SEND_A_KEY
    };
    bool is_for_console =
        server->options->has_console && text_is_one_of(http_method(request), WORDS("GET", "HEAD"));
    const struct asset *asset = is_for_console ? console_find(http_path(request)) : NULL;
    bool is_setup = is_for_console && text_is(http_path(request), "/setup.json");
    if (is_setup && origin_check_host(server, request, &err) == 0)
        console_serve_setup(request, server->dispatcher->keyring);
    else if (asset && origin_check_host(server, request, &err) == 0)
        console_serve(request, asset);
    else
        errors_respond(request, &err);
}

static void read_preferences(struct caller *caller, const char *header) {
    const char *wait = header ? strcasestr(header, "wait=") : NULL;
    caller->answers_early = header && strcasestr(header, "respond-async");
    caller->wait = wait ? (double)strtol(wait + strlen("wait="), NULL, 10) : 0;
}

void routes_handle(void *owner, struct http_request *request) {
    struct server *server = owner;
    const struct services *services = &server->dispatcher->services;
    bool has_peers = server->options->peers.count;
    bool is_proxied = http_header(request, HEADER_FORWARDED);
    if (is_proxied && has_peers)
        peers_introduce(services->peers, local_apps_node(services->local_apps), request);
    if (health_respond(request, server_last_error(server)))
        return;
    __attribute__((cleanup(way_free))) struct way way = { 0 };
    find_way(&way, request);
    if (!way.route) {
        serve_without_key(server, request);
        return;
    }
    __attribute__((cleanup(caller_free))) struct caller caller = {
        .via = way.route->via ? way.route->via : "rest",
        .is_proxied = is_proxied,
        .sees_peers = has_peers && !is_proxied,

        .is_polling = http_header(request, HEADER_POLLING)
    };
    snprintf(caller.peer, sizeof caller.peer, "%s", http_peer(request));
    read_preferences(&caller, http_header(request, "Prefer"));
    const char *path = http_path(request);
    struct error err;
    if (admit(server, &caller, request, &way, &err) < 0) {
        server_audit_refusal(server, &caller,
                             text_starts(path, ROUTE_TOOLS) ? path + strlen(ROUTE_TOOLS) : NULL,
                             &err);
        errors_respond(request, &err);
    }
}
