// Writes values as YAML. Text is written as it is given, so its `$` must be doubled already. Pure.
#pragma once

#include "base/buf.h"
#include "base/json.h"

// `quote` is ', " or 0 for none. It is used if the text reads back the same in it, and otherwise "
// is. A collection is written in flow style, on one line.
void render_value(struct buf *out, json_object *value, char quote);

struct layout {
    size_t indent;
    const char *line_end;
};

// Adds an object's members in block style. Each begins with a line end.
void render_block(struct buf *out, json_object *members, struct layout layout);

// Gives a copy in which every `$` is doubled, so that compose interpolates nothing.
json_object *render_literal(json_object *value);
