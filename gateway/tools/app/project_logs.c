#include "gateway/tools/app/project_logs.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "gateway/filter/repeats.h"

enum { USUAL_TAIL = 1000, READ_OF_EACH = 256 * 1024, LONGEST_SHOWN = 1000 };

static void add_group(const struct call *call, json_object *group, struct buf *out) {
    struct timestamp_text first = timestamp_format(json_get_int(group, "first_time"), true);
    const char *text = json_get_text(group, "text");
    for (const char *line = text; *line; line += strcspn(line, "\n") + 1) {
        if (json_get_bool(call->arguments, "timestamps"))
            buf_format(out, "%s ", first.text);
        buf_format(out, "%s | %.*s", json_get_text(group, "app"),
                   (int)MIN(strcspn(line, "\n"), LONGEST_SHOWN), line);
        if (line == text && json_get_int(group, "count") > 1)
            buf_format(out, " [%" PRId64 " times] (%s to %s)", json_get_int(group, "count"),
                       first.text, timestamp_format(json_get_int(group, "time"), true).text);
        buf_add_char(out, '\n');
    }
}

static int by_first_time(const void *a, const void *b) {
    int64_t first = json_get_int(*(json_object *const *)a, "first_time"),
            second = json_get_int(*(json_object *const *)b, "first_time");
    return (first > second) - (first < second);
}

static void note_newest(struct call *call, json_object *result) {
    if (strcmp(json_get_text_or(result, "newest", ""),
               json_get_text_or(call->result, "newest", "")) > 0)
        json_set_shared(call->result, "newest", json_get(result, "newest"));
}

// Lines that are shown for their neighbours must stay beside those.
static json_object *group_all(struct call *call, json_object *own, bool *is_cut) {
    json_object *all = json_new_array();
    bool merges = !json_get_bool(call->arguments, argument_raw.name) &&
                  !json_get_int(call->arguments, "context");
    json_each (item, own) {
        const char *app = entry_of(json_get(item, "entry")).name;
        json_object *result = json_get(item, "result");
        auto_json *groups = repeats_group_entries(json_get_text_or(result, "logs", ""), merges);
        json_each (group, groups) {
            json_set_text(group, "app", app);
            json_push(all, json_object_get(group));
        }
        note_newest(call, result);
        *is_cut |= json_get_bool(result, "truncated");
        if (!result)
            call_note(call, "%s is missing: %s.", app, json_get_text(item, "error"));
    }
    json_object_array_sort(all, by_first_time);
    return all;
}

void project_logs_hint(struct call *call) {
    const char *contains = json_get_text(call->arguments, "contains");
    if (contains && !json_get_int(call->result, "lines") && strpbrk(contains, "|*+?^$[(\\"))
        call_note(call, "`contains` is plain text. For a regular expression, use `pattern`.");
}

static void note_creations(struct call *call, json_object *own) {
    auto_buf apps = { 0 };
    json_each (item, own)
        if (json_get(json_get(item, "result"), "created"))
            buf_join(&apps, ", ", entry_of(json_get(item, "entry")).name);
    if (apps.length)
        call_note(call,
                  "These containers were created within that time, and their logs begin then: "
                  "%.300s. " LOGS_PREVIOUS_NOTE,
                  apps.data);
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
        call_note(call, LOGS_CUT_NOTE);
    project_logs_hint(call);
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    auto_buf text = { 0 };
    bool is_cut = false, has_apps = json_length(own) || json_get(call->result, "unreachable");
    json_each (result, peers) {
        const char *logs = json_get_text(result, "logs");
        buf_format(&text, "%s%s", logs ? logs : "",
                   !logs || !*logs || text_ends(logs, "\n") ? "" : "\n");
        note_newest(call, result);
        has_apps |= logs != NULL;
        is_cut |= logs && json_get_bool(result, "truncated");
    }
    auto_json *groups = group_all(call, own, &is_cut);
    json_each (group, groups)
        add_group(call, group, &text);
    set_logs(call, &text, is_cut);
    note_creations(call, own);
    if (has_apps)
        call_succeed(call);
    else
        fan_out_refuse_project(call);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", USUAL_TAIL);
    for (const char *const *name =
             WORDS("tail", "since", "until", "contains", "pattern", "context", "raw", "previous");
         *name; name++)
        json_set_shared(arguments, *name, json_get(call->arguments, *name));
    json_set_bool(arguments, "timestamps", true);
    json_set_int(arguments, "max_bytes", READ_OF_EACH);
    inner_start(call, slot, &(struct inner_request){ call->tool, entry, arguments, done, owner });
}

void project_logs_start(struct call *call, size_t most) {
    *(size_t *)call_new_state(call, sizeof most, NULL) = most;
    fan_out_start(call, &(struct fan_out_request){ start_one, true, on_all });
}
