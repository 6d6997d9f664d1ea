#include "gateway/http/rest.h"

#include <string.h>

#include "gateway/api/errors.h"
#include "gateway/api/routes.h"

#include "gateway/tools/table.h"

struct rest_exchange {
    struct server *server;
    struct caller caller;
    struct http_request *request;
    const struct tool *tool;
    struct op *work;
};

static struct rest_exchange *rest_exchange_new(const struct incoming *incoming) {
    struct rest_exchange *exchange = xalloc(sizeof *exchange);
    *exchange = (struct rest_exchange){ .server = incoming->server, .request = incoming->request };
    caller_copy(&exchange->caller, incoming->caller);
    return exchange;
}

static void rest_exchange_free(void *owner) {
    struct rest_exchange *exchange = owner;
    op_cancel(&exchange->work);
    caller_free(&exchange->caller);
    free(exchange);
}

static void respond(void *owner, json_object *result, const struct error *err) {
    struct rest_exchange *exchange = owner;
    if (err)
        errors_respond(exchange->request, err);
    else
        http_respond_json(exchange->request, approval_is_to_come(result) ? 202 : 200, result);
    rest_exchange_free(exchange);
}

static void on_arguments(void *owner, const struct buf *body, const struct error *err) {
    struct rest_exchange *exchange = owner;
    auto_json *arguments = NULL;
    struct error unreadable;
    if (!err && body->length &&
        json_parse(body->data, body->length, JSON_MAX_VALUES, &arguments, &unreadable) < 0) {
        error_prefix(&unreadable, "the request's body");
        err = &unreadable;
    }
    if (err) {
        server_audit_refusal(exchange->server, &exchange->caller, exchange->tool->name, err);
        respond(exchange, NULL, err);
        return;
    }
    dispatch_start(exchange->server->dispatcher, &exchange->work,
                   &(struct dispatch_request){ .caller = &exchange->caller,
                                               .tool = exchange->tool,
                                               .arguments = arguments,
                                               .done = respond,
                                               .owner = exchange });
}

void rest_serve_tool(const struct incoming *incoming) {
    const char *name = http_path(incoming->request) + strlen(ROUTE_TOOLS);
    struct error err;
    const struct tool *tool = tool_find(name, incoming->caller->key, &err);
    if (!tool) {
        server_audit_refusal(incoming->server, incoming->caller, name, &err);
        errors_respond(incoming->request, &err);
        return;
    }
    struct rest_exchange *exchange = rest_exchange_new(incoming);
    exchange->tool = tool;
    http_read_body(incoming->request, API_MAX_BODY, on_arguments, rest_exchange_free, exchange);
}

static void on_listed(void *owner, const struct error *err) {
    struct rest_exchange *exchange = owner;
    const struct local_apps *local_apps = exchange->server->dispatcher->services.local_apps;
    auto_json *result = json_new_object();
    json_set_text(result, "node", local_apps_node(local_apps));
    json_set(result, "apps", local_apps_entries_for(local_apps, exchange->caller.key));
    respond(exchange, result, err);
}

static void list_apps(void *owner, const struct buf *body, const struct error *err) {
    struct rest_exchange *exchange = owner;
    struct local_apps *local_apps = exchange->server->dispatcher->services.local_apps;
    if (err || local_apps_is_current(local_apps))
        on_listed(exchange, err);
    else
        local_apps_refresh(local_apps, &exchange->work, on_listed, exchange);
}

void rest_serve_apps(const struct incoming *incoming) {
    http_read_body(incoming->request, API_MAX_BODY, list_apps, rest_exchange_free,
                   rest_exchange_new(incoming));
}
