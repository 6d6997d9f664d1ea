#include "gateway/server/rest.h"

#include <string.h>

#include "api/errors.h"
#include "gateway/call/call.h"
#include "gateway/server/routes.h"
#include "gateway/server/schema.h"

struct exchange {
    struct caller caller;
    struct http_request *request;
    const struct tool *tool;
    struct op *work;
};

static struct exchange *exchange_new(const struct caller *caller, struct http_request *request) {
    struct exchange *exchange = xalloc(sizeof *exchange);
    caller_copy(&exchange->caller, caller);
    exchange->request = request;
    return exchange;
}

static void exchange_free(void *owner) {
    struct exchange *exchange = owner;
    op_cancel(&exchange->work);
    caller_free(&exchange->caller);
    free(exchange);
}

static void respond(void *owner, json_object *result, const struct error *err) {
    struct exchange *exchange = owner;
    if (err)
        codes_respond(exchange->request, err);
    else
        http_respond_json(exchange->request, 200, result);
    exchange_free(exchange);
}

static void on_arguments(void *owner, const struct buf *body, const struct error *err) {
    struct exchange *exchange = owner;
    auto_json *arguments = NULL;
    struct error unreadable;
    if (!err && body->length &&
        json_parse(body->data, body->length, JSON_MAX_VALUES, &arguments, &unreadable) < 0) {
        error_prefix(&unreadable, "the request's body");
        err = &unreadable;
    }
    if (err) {
        caller_audit_refusal(&exchange->caller, exchange->tool->name, err);
        respond(exchange, NULL, err);
        return;
    }
    call_start(&exchange->work, &(struct call_request){ .caller = &exchange->caller,
                                                        .tool = exchange->tool,
                                                        .arguments = arguments,
                                                        .done = respond,
                                                        .owner = exchange });
}

void rest_serve_tool(const struct caller *caller, struct http_request *request) {
    const char *name = http_path(request) + strlen(ROUTE_TOOLS);
    struct error err;
    const struct tool *tool = tool_find(name, caller->key->scope, &err);
    if (!tool) {
        caller_audit_refusal(caller, name, &err);
        codes_respond(request, &err);
        return;
    }
    struct exchange *exchange = exchange_new(caller, request);
    exchange->tool = tool;
    http_read_body(request, GATEWAY_MAX_BODY, on_arguments, exchange_free, exchange);
}

void rest_serve_openapi(const struct caller *caller, struct http_request *request) {
    auto_json *document = schema_openapi(caller->key->scope);
    http_respond_json(request, 200, document);
}

static void on_listed(void *owner, const struct error *err) {
    struct exchange *exchange = owner;
    const struct directory *directory = &exchange->caller.gateway->directory;
    auto_json *result = json_new_object();
    json_set_text(result, "node", directory_node(directory));
    json_set(result, "apps", directory_entries_for(directory, exchange->caller.key));
    respond(exchange, result, err);
}

static void list_apps(void *owner, const struct buf *body, const struct error *err) {
    struct exchange *exchange = owner;
    struct directory *directory = &exchange->caller.gateway->directory;
    if (err || directory_is_current(directory))
        on_listed(exchange, err);
    else
        directory_refresh(directory, &exchange->work, on_listed, exchange);
}

void rest_serve_apps(const struct caller *caller, struct http_request *request) {
    http_read_body(request, GATEWAY_MAX_BODY, list_apps, exchange_free,
                   exchange_new(caller, request));
}
