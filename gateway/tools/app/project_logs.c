#include "gateway/tools/app/project_logs.h"

#include <inttypes.h>
#include <string.h>

#include "base/timestamp.h"
#include "gateway/filter/repeats.h"
#include "gateway/tools/fan_out.h"

enum { USUAL_TAIL = 1000, READ_OF_EACH = 256 * 1024, LONGEST_SHOWN = 1000 };

static char *write_line(const struct call *call, json_object *group) {
    struct buf line = { 0 };
    if (json_get_bool(call->arguments, "timestamps"))
        buf_format(&line, "%s ", timestamp_format(json_get_int(group, "time"), true).text);
    buf_format(&line, "%s | %.*s", json_get_text(group, "app"), LONGEST_SHOWN,
               json_get_text(group, "text"));
    if (json_get_int(group, "count") > 1)
        buf_format(&line, " [%" PRId64 " times]", json_get_int(group, "count"));
    buf_add_char(&line, '\n');
    return buf_take(&line);
}

static json_object *group_all(struct call *call, json_object *own, bool *is_cut) {
    json_object *all = json_new_array();
    json_each (item, own) {
        const char *app = json_get_text(json_get(item, "entry"), "app");
        json_object *result = json_get(item, "result");
        auto_json *groups = repeats_group(json_get_text_or(result, "logs", ""), NULL);
        json_each (group, groups) {
            json_set_text(group, "app", app);
            json_push(all, json_object_get(group));
        }
        *is_cut |= json_get_bool(result, "truncated");
        if (!result)
            call_note(call, "%s is missing: %s.", app, json_get_text(item, "error"));
    }
    repeats_sort(all);
    return all;
}

// Keeps the newest lines that fit.
static void set_logs(struct call *call, struct buf *text, bool is_cut) {
    while (text->length > *(size_t *)call->state) {
        buf_consume(text, strcspn(text->data, "\n") + 1);
        is_cut = true;
    }
    int64_t lines = 0;
    for (const char *at = buf_text(text); (at = strchr(at, '\n')); at++)
        lines++;
    json_set_text(call->result, "project", json_get_text(call->arguments, "project"));
    json_set_text(call->result, "logs", buf_text(text));
    json_set_int(call->result, "lines", lines);
    json_set_bool(call->result, "truncated", is_cut);
    if (is_cut)
        call_note(call,
                  "Not all fitted; raise max_bytes, or narrow the search with contains or since.");
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    auto_buf text = { 0 };
    bool is_cut = false, has_apps = json_length(own) || json_get(call->result, "unreachable");
    json_each (result, peers) {
        const char *logs = json_get_text(result, "logs");
        buf_format(&text, "%s%s", logs ? logs : "",
                   !logs || !*logs || text_ends(logs, "\n") ? "" : "\n");
        has_apps |= logs != NULL;
        is_cut |= logs && json_get_bool(result, "truncated");
    }
    auto_json *groups = group_all(call, own, &is_cut);
    json_each (group, groups) {
        auto_free char *line = write_line(call, group);
        buf_add_text(&text, line);
    }
    set_logs(call, &text, is_cut);
    if (has_apps)
        call_succeed(call);
    else
        fan_out_refuse_project(call);
}

static void start_one(struct call *call, json_object *entry, struct op **slot, inner_done *done,
                      void *owner) {
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", USUAL_TAIL);
    for (const char *const *name = WORDS("tail", "since", "contains", "raw"); *name; name++)
        json_set_shared(arguments, *name, json_get(call->arguments, *name));
    json_set_bool(arguments, "timestamps", true);
    json_set_int(arguments, "max_bytes", READ_OF_EACH);
    inner_start(call, slot, &(struct inner_request){ call->tool, entry, arguments, done, owner });
}

void project_logs_start(struct call *call, size_t most) {
    *(size_t *)call_new_state(call, sizeof most, NULL) = most;
    fan_out_start(call, &(struct fan_out_request){ start_one, true, on_all });
}
