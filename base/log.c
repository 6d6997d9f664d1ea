#include "base/log.h"

#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"

static enum log_level least_level = LOG_INFO;
static enum log_format line_format = LOG_TEXT;

void log_configure(enum log_level level, enum log_format format) {
    least_level = level;
    line_format = format;
}

static void add_logfmt(struct buf *out, json_object *fields) {
    json_each_member (field, fields) {
        json_object *value = json_member_value(field);
        bool plain = text_is_made_of(json_as_text(value), TEXT_ALNUM "_-./:@+,%");
        buf_join(out, " ", json_member_key(field));
        buf_add_char(out, '=');
        buf_add_text(out, plain ? json_as_text(value) : json_line(value));
    }
}

void log_write(enum log_level level, const char *const *line) {
    static const char *const level_names[] = { "debug", "info", "warn", "error" };
    if (level < least_level)
        return;
    auto_json *fields = json_new_object();
    json_set_text(fields, "time", timestamp_format(timestamp_now(), true).text);
    json_set_text(fields, "level", level_names[level]);
    json_set_text(fields, "msg", line[0]);
    for (const char *const *pair = line + 1; pair[0]; pair += 2)
        json_set_text(fields, pair[0], pair[1]);

    auto_buf out = { 0 };
    if (line_format == LOG_JSON)
        buf_add_text(&out, json_line(fields));
    else
        add_logfmt(&out, fields);
    buf_add_char(&out, '\n');
    fputs(out.data, stderr);
}
