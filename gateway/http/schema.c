#include "gateway/http/schema.h"

#include "gateway/api/errors.h"

#include "base/text.h"
#include "base/units.h"

#include <string.h>

static const char *const type_names[] = {
    [ARGUMENT_TEXT] = "string",   [ARGUMENT_BYTES] = "string",   [ARGUMENT_INTEGER] = "integer",
    [ARGUMENT_NUMBER] = "number", [ARGUMENT_SWITCH] = "boolean", [ARGUMENT_LIST] = "array",
};

// Flat and plain on purpose: some clients drop every tool over one unusual keyword.
json_object *schema_of_arguments(const struct argument *const *arguments, const struct key *key) {
    json_object *schema = json_new_object();
    json_set_text(schema, "type", "object");
    json_object *properties = json_set_object(schema, "properties");
    auto_json *required = json_new_array();
    for (const struct argument *const *at = arguments, *argument; (argument = *at); at++) {
        if (argument->scope > key->scope || (argument->is_about_approval && !key->needs_approval))
            continue;
        json_object *property = json_set_object(properties, argument->name);
        json_set_text(property, "type", type_names[argument->type]);
        json_set_text(property, "description", argument->help);
        if (argument->choices)
            json_set_words(property, "enum", argument->choices);
        if (argument->type == ARGUMENT_LIST)
            json_set_text(json_set_object(property, "items"), "type", "string");
        // Bounds that no model would cross only take up room in its context.
        enum { USEFUL_BOUND = 86400 };
        if ((argument->type == ARGUMENT_INTEGER || argument->type == ARGUMENT_NUMBER) &&
            argument->most < USEFUL_BOUND)
            json_set_number(property, "maximum", argument->most);
        if (argument->required)
            json_push_text(required, argument->name);
    }
    json_set_shared(schema, "required", json_length(required) ? required : NULL);
    return schema;
}

json_object *schema_mcp_tools(const struct key *key) {
    json_object *list = json_new_array();
    for (const struct tool *const *at = tools, *tool; (tool = *at); at++) {
        if (!tool_is_shown(tool, key))
            continue;
        json_object *item = json_push_object(list);
        json_set_text(item, "name", tool->name);
        json_set_text(item, "title", tool->title);
        json_set_text(item, "description", tool->description);
        json_set(item, "inputSchema", schema_of_arguments(tool->arguments, key));
        json_object *hints = json_set_object(item, "annotations");
        json_set_bool(hints, "readOnlyHint", tool->scope == SCOPE_READ);
        json_set_bool(hints, "destructiveHint", tool->scope != SCOPE_READ);
        if (tool->scope == SCOPE_READ || tool->is_idempotent)
            json_set_bool(hints, "idempotentHint", true);
        json_set_bool(hints, "openWorldHint", tool->is_open_world);
    }
    return list;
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
        if (text_is(name, "..."))
            json_set_bool(schema, "additionalProperties", true);
        else
            read_type(shape, json_set_object(properties, name));
    }
    *shape += **shape == '}';
}

json_object *schema_of_shape(const char *shape) {
    json_object *schema = json_new_object();
    read_fields(&shape, schema);
    return schema;
}

static void write_argument(struct buf *page, const struct argument *argument) {
    auto_buf type = { 0 };
    for (const char *const *choice = argument->choices; choice && *choice; choice++)
        buf_format(&type, "%s`%s`", type.length ? ", " : "", *choice);
    buf_format(page, "| `%s` | %s%s | %s |\n", argument->name,
               type.length ? type.data : type_names[argument->type],
               argument->required                 ? "; required"
               : argument->scope == SCOPE_OPERATE ? "; needs `operate`"
               : argument->scope == SCOPE_DEPLOY  ? "; needs `deploy`"
               : argument->is_about_approval      ? "; for a key that needs approval"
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
