#include "gateway/http/openapi.h"

#include <string.h>

#include "base/version.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/approvals/approval.h"
#include "gateway/http/schema.h"
#include "gateway/tools/table.h"

// Lends the empty schema.
static json_object *set_json_content(json_object *parent, const char *key,
                                     const char *description) {
    json_object *described = json_set_object(parent, key);
    json_set_text(described, "description", description);
    return json_set_object(json_set_object(described, "content"), "application/json");
}

static json_object *set_typed(json_object *parent, const char *key, const char *type) {
    json_object *schema = json_set_object(parent, key);
    json_set_text(schema, "type", type);
    return schema;
}

static json_object *add_operation(json_object *paths, const char *method, const char *path,
                                  const char *name, const char *summary) {
    auto_free char *verb = text_lower(xstrdup(method));
    json_object *item = json_get(paths, path);
    json_object *operation = json_set_object(item ? item : json_set_object(paths, path), verb);
    json_set_text(operation, "operationId", name);
    json_set_text(operation, "summary", summary);
    json_set_text(json_set_object(set_json_content(json_set_object(operation, "responses"),
                                                   "default", "A refusal"),
                                  "schema"),
                  "$ref", "#/components/schemas/Error");
    return operation;
}

static void set_body(json_object *operation, json_object *schema) {
    json_set(set_json_content(operation, "requestBody", "The arguments"), "schema", schema);
    json_set_bool(json_get(operation, "requestBody"), "required", json_get(schema, "required"));
}

static void set_answer(json_object *operation, const char *status, const char *description,
                       const char *shape) {
    auto_free char *whole = xformat("%s note warning masked:boolean", shape);
    json_set(set_json_content(json_get(operation, "responses"), status, description), "schema",
             schema_of_shape(whole));
}

static void add_tool(json_object *paths, const struct tool *tool, const struct key *key) {
    bool may_wait = key->needs_approval && (tool->scope != SCOPE_READ || tool->is_about_approval);
    auto_free char *path = xformat(ROUTE_TOOLS "%s", tool->name);
    auto_free char *shape =
        xformat("%s%s", tool->shape, may_wait ? " approval{" APPROVAL_STATE_SHAPE "}" : "");
    json_object *operation = add_operation(paths, "POST", path, tool->name, tool->title);
    json_set_text(operation, "description", tool->description);
    set_body(operation, schema_of_arguments(tool->arguments, key));
    set_answer(operation, "200", tool->result, shape);
    if (may_wait)
        set_answer(operation, "202", "The call waits for approval, or is still running",
                   "approval{" APPROVAL_STATE_SHAPE "}");
}

// Takes the schema.
static void add_parameter(json_object *operation, const char *place, const char *name,
                          json_object *schema) {
    json_object *all = json_get(operation, "parameters"),
                *parameter = json_push_object(all ? all : json_set_array(operation, "parameters"));
    json_set_text(parameter, "name", name);
    json_set_text(parameter, "in", place);
    json_set_bool(parameter, "required", text_is(place, "path"));
    json_set(parameter, "schema", schema);
}

static void add_route(json_object *paths, const struct route *route, const struct key *key) {
    json_object *operation =
        add_operation(paths, route->method, route->path, route->name, route->summary);
    auto_json *arguments = route->arguments ? schema_of_arguments(route->arguments, key) : NULL;
    auto_json *text = json_new_object();
    json_set_text(text, "type", "string");
    if (strchr(route->path, '{'))
        add_parameter(operation, "path", "id", json_object_get(text));
    if (arguments && text_is(route->method, "POST"))
        set_body(operation, TAKE(arguments));
    json_each_member (member, json_get(arguments, "properties"))
        add_parameter(operation, "query", json_member_key(member),
                      json_object_get(json_member_value(member)));
    set_answer(operation, "200", route->summary, route->shape ? route->shape : "");
    json_object *content = json_get(json_get(json_get(operation, "responses"), "200"), "content");
    if (route->media_type)
        json_set_shared(json_set_object(content, route->media_type), "schema", text);
    if (!route->shape)
        json_object_object_del(content, "application/json");
}

static void add_components(json_object *components) {
    json_set_text(set_typed(json_set_object(components, "securitySchemes"), "key", "http"),
                  "scheme", "bearer");
    json_object *body = set_typed(json_set_object(components, "schemas"), "Error", "object");
    json_object *parts = json_set_object(body, "properties");
    json_object *fields = json_set_object(set_typed(parts, "error", "object"), "properties");
    json_object *advice = json_set_object(set_typed(parts, "advice", "object"), "properties");
    set_typed(advice, "id", "string");
    set_typed(advice, "cause", "string");
    json_object *names = json_set_array(set_typed(fields, "code", "string"), "enum");
    for (const struct code *code = errors_table; code->name; code++)
        json_push_text(names, code->name);
    set_typed(fields, "message", "string");
}

json_object *openapi_document(const struct route *const *routes, const struct key *key) {
    json_object *document = json_new_object();
    json_set_text(document, "openapi", "3.1.0");
    json_object *info = json_set_object(document, "info");
    json_set_text(info, "title", "sidebox");
    json_set_text(info, "version", SIDEBOX_VERSION);
    // It is relative to this document, and so holds behind a proxy too.
    json_set_text(json_push_object(json_set_array(document, "servers")), "url", "..");
    json_set_array(json_push_object(json_set_array(document, "security")), "key");
    json_object *paths = json_set_object(document, "paths");
    for (const struct tool *const *tool = tools; *tool; tool++)
        if (tool_is_shown(*tool, key))
            add_tool(paths, *tool, key);
    for (; *routes; routes++)
        if ((*routes)->answer && (*routes)->scope <= key->scope)
            add_route(paths, *routes, key);
    add_components(json_set_object(document, "components"));
    return document;
}
