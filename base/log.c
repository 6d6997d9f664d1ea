#include "base/log.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/json.h"
#include "base/outlet.h"
#include "base/text.h"
#include "base/timestamp.h"

static enum log_level least_level = LOG_INFO;
static enum log_format line_format = LOG_TEXT;

static struct outlet errors;
static bool is_open;
static int64_t lines_dropped;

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

    if (lines_dropped)
        json_set_format(fields, "lines_dropped", "%" PRId64, lines_dropped);
    auto_buf out = { 0 };
    if (line_format == LOG_JSON)
        buf_add_text(&out, json_line(fields));
    else
        add_logfmt(&out, fields);
    buf_add_char(&out, '\n');
    if (!is_open)
        outlet_open(&errors, STDERR_FILENO);
    is_open = true;
    lines_dropped = outlet_write(&errors, out.data) == OUTLET_DROPPED ? lines_dropped + 1 : 0;
}

void log_close(void) {
    outlet_close(&errors);
}
