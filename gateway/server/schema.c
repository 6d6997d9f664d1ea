#include "gateway/server/schema.h"

#include "api/errors.h"
#include "api/routes.h"
#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include <string.h>

static const char *const type_names[] = {
    [ARGUMENT_TEXT] = "string",   [ARGUMENT_BYTES] = "string",   [ARGUMENT_INTEGER] = "integer",
    [ARGUMENT_NUMBER] = "number", [ARGUMENT_SWITCH] = "boolean", [ARGUMENT_LIST] = "array",
};

// Flat and plain on purpose: some clients drop every tool over one unusual keyword.
static json_object *input_schema(const struct tool *tool, enum scope scope) {
    json_object *schema = json_new_object();
    json_set_text(schema, "type", "object");
    json_object *properties = json_set_object(schema, "properties");
    auto_json *required = json_new_array();
    for (const struct argument *const *at = tool->arguments, *argument; (argument = *at); at++) {
        if (argument->scope > scope)
            continue;
        json_object *property = json_set_object(properties, argument->name);
        json_set_text(property, "type", type_names[argument->type]);
        json_set_text(property, "description", argument->help);
        if (argument->choices)
            json_set_words(property, "enum", argument->choices);
        if (argument->type == ARGUMENT_LIST)
            json_set_text(json_set_object(property, "items"), "type", "string");
        if (argument->type == ARGUMENT_INTEGER || argument->type == ARGUMENT_NUMBER) {
            // Where 0 is too little, it asks for the default.
            json_set_number(property, "minimum", MIN(argument->least, 0));
            json_set_number(property, "maximum", argument->most);
        }
        if (argument->required)
            json_push_text(required, argument->name);
    }
    json_set_shared(schema, "required", json_length(required) ? required : NULL);
    return schema;
}

json_object *schema_mcp_tools(enum scope scope) {
    json_object *list = json_new_array();
    for (const struct tool *const *at = tools, *tool; (tool = *at); at++) {
        if (tool->scope > scope)
            continue;
        json_object *item = json_push_object(list);
        json_set_text(item, "name", tool->name);
        json_set_text(item, "title", tool->title);
        json_set_text(item, "description", tool->description);
        json_set(item, "inputSchema", input_schema(tool, scope));
        json_object *hints = json_set_object(item, "annotations");
        json_set_bool(hints, "readOnlyHint", tool->scope == SCOPE_READ);
        json_set_bool(hints, "destructiveHint", tool->scope != SCOPE_READ);
        json_set_bool(hints, "idempotentHint", tool->scope == SCOPE_READ || tool->is_idempotent);
        json_set_bool(hints, "openWorldHint", tool->is_open_world);
    }
    return list;
}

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

static void read_fields(const char **shape, json_object *schema);

// Reads what follows a field's name in a tool's shape.
static void read_type(const char **shape, json_object *schema) {
    if (text_starts(*shape, "[]")) {
        *shape += 2;
        json_set_text(schema, "type", "array");
        read_type(shape, json_set_object(schema, "items"));
    } else if (**shape == '{') {
        ++*shape;
        read_fields(shape, schema);
    } else {
        size_t length = strcspn(*shape, " ?}");
        auto_free char *type = length ? xstrndup(*shape + 1, length - 1) : xstrdup("string");
        bool may_be_null = (*shape)[length] == '?';
        *shape += length + may_be_null;
        if (may_be_null)
            json_set_words(schema, "type", WORDS(type, "null"));
        else
            json_set_text(schema, "type", type);
    }
}

static void read_fields(const char **shape, json_object *schema) {
    json_set_text(schema, "type", "object");
    json_object *properties = json_set_object(schema, "properties");
    while (*(*shape += strspn(*shape, " ")) && **shape != '}') {
        auto_free char *name = xstrndup(*shape, strcspn(*shape, " :?[{}"));
        *shape += strlen(name);
        read_type(shape, json_set_object(properties, name));
    }
    *shape += **shape == '}';
}

static void set_result_schema(json_object *schema, const struct tool *tool) {
    auto_free char *whole = xformat("%s note warning", tool->shape);
    read_fields(&(const char *){ whole }, schema);
}

static void add_operation(json_object *paths, const struct tool *tool, enum scope scope) {
    auto_free char *path = xformat(ROUTE_TOOLS "%s", tool->name);
    json_object *operation = json_set_object(json_set_object(paths, path), "post");
    json_set_text(operation, "operationId", tool->name);
    json_set_text(operation, "summary", tool->title);
    json_set_text(operation, "description", tool->description);
    json_object *input = input_schema(tool, scope);
    json_set(set_json_content(operation, "requestBody", "The arguments"), "schema", input);
    json_set_bool(json_get(operation, "requestBody"), "required", json_get(input, "required"));
    json_object *responses = json_set_object(operation, "responses");
    set_result_schema(json_set_object(set_json_content(responses, "200", tool->result), "schema"),
                      tool);
    json_set_text(json_set_object(set_json_content(responses, "default", "A refusal"), "schema"),
                  "$ref", "#/components/schemas/Error");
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

json_object *schema_openapi(enum scope scope) {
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
        if ((*tool)->scope <= scope)
            add_operation(paths, *tool, scope);
    add_components(json_set_object(document, "components"));
    return document;
}

static void write_argument(struct buf *page, const struct argument *argument) {
    auto_buf type = { 0 };
    for (const char *const *choice = argument->choices; choice && *choice; choice++)
        buf_format(&type, "%s`%s`", type.length ? ", " : "", *choice);
    buf_format(page, "| `%s` | %s%s | %s |\n", argument->name,
               type.length ? type.data : type_names[argument->type],
               argument->required                 ? "; required"
               : argument->scope == SCOPE_OPERATE ? "; needs `operate`"
                                                  : "",
               argument->help);
}

void schema_write_manual(struct buf *page) {
    for (const struct tool *const *at = tools, *tool; (tool = *at); at++) {
        buf_format(page,
                   "\n## %s\n\nScope: %s. %s\n\n| Argument | Type | Meaning |\n|---|---|---|\n",
                   tool->name, scope_names[tool->scope], tool->description);
        for (const struct argument *const *argument = tool->arguments; *argument; argument++)
            write_argument(page, *argument);
        buf_format(page, "\nResult: %s\n", tool->result);
    }
    buf_add_text(page, "\n## Errors\n\n| Code | Status | Meaning |\n|---|---|---|\n");
    for (const struct code *code = errors_table; code->name; code++)
        buf_format(page, "| `%s` | %d | %s |\n", code->name, code->status, code->meaning);
}
