#include "gateway/compose/render.h"

#include <string.h>
#include <unistr.h>

#include "base/pattern.h"
#include "base/text.h"

static struct pattern word = { "^([A-Za-z/][A-Za-z0-9_./:@+=-]*[A-Za-z0-9_/]|[A-Z]|"
                               "[1-9][0-9]{0,8}(k|m|g|s|ms)?|0)$" };
static struct pattern keyword = { "^(y|n|yes|no|on|off|true|false|null)$", .any_case = true };

static bool may_be_plain(const char *text) {
    return strlen(text) < 500 && pattern_is_in(&word, text) && !pattern_is_in(&keyword, text);
}

// YAML forbids these, or takes them for line ends.
static bool needs_escape(ucs4_t code) {
    return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x2028 || code == 0x2029 ||
           code == 0xFEFF || code == 0xFFFE || code == 0xFFFF;
}

static void add_double_quoted(struct buf *out, const char *text) {
    ucs4_t code;
    buf_add_char(out, '"');
    for (const uint8_t *at = (const uint8_t *)text, *next; (next = u8_next(&code, at)); at = next) {
        if (code == '\n')
            buf_add_text(out, "\\n");
        else if (needs_escape(code))
            buf_format(out, "\\u%04X", code);
        else
            buf_format(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)(next - at),
                       (const char *)at);
    }
    buf_add_char(out, '"');
}

static void add_text(struct buf *out, const char *text, char quote) {
    if (!quote && may_be_plain(text))
        buf_add_text(out, text);
    else if (quote == '\'' && text_is_made_of(text, TEXT_ALNUM " !\"#$%&()*+,-./:;<=>?@[]^_`{|}~"))
        buf_format(out, "'%s'", text);
    else
        add_double_quoted(out, text);
}

void render_value(struct buf *out, json_object *value, char quote) {
    const char *separator = "";
    if (json_is_string(value)) {
        add_text(out, json_object_get_string(value), quote);
    } else if (json_is_array(value)) {
        buf_add_char(out, '[');
        json_each (item, value) {
            buf_add_text(out, separator);
            render_value(out, item, '"');
            separator = ", ";
        }
        buf_add_char(out, ']');
    } else if (json_is_object(value)) {
        buf_add_char(out, '{');
        json_each_member (member, value) {
            buf_add_text(out, separator);
            add_double_quoted(out, json_member_key(member));
            buf_add_text(out, ": ");
            render_value(out, json_member_value(member), '"');
            separator = ", ";
        }
        buf_add_char(out, '}');
    } else {
        buf_add_text(out, json_line(value));
    }
}

void render_block(struct buf *out, json_object *members, struct layout layout) {
    json_each_member (member, members) {
        json_object *value = json_member_value(member);
        buf_format(out, "%s%*s", layout.line_end, (int)layout.indent, "");
        add_text(out, json_member_key(member), 0);
        buf_add_char(out, ':');
        if (json_first_member(value)) {
            render_block(out, value, (struct layout){ layout.indent + 2, layout.line_end });
        } else {
            buf_add_char(out, ' ');
            render_value(out, value, '"');
        }
    }
}

json_object *render_literal(json_object *value) {
    if (json_is_array(value)) {
        json_object *items = json_new_array();
        json_each (item, value)
            json_push(items, render_literal(item));
        return items;
    }
    if (!json_is_string(value))
        return json_object_get(value);
    auto_buf doubled = { 0 };
    for (const char *at = json_object_get_string(value); *at; at++)
        buf_add(&doubled, *at == '$' ? "$$" : at, 1 + (*at == '$'));
    return json_new_bytes(buf_text(&doubled), doubled.length);
}
