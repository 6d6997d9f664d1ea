#include "gateway/tools/diagnose/checks/log_summary.h"

#include <string.h>

#include "base/alloc.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/filter/level.h"
#include "gateway/filter/repeats.h"
#include "gateway/tools/diagnose/checks/clues.h"

enum { PATH_PART = 2, STATUS_PART = 5 };

static struct pattern access_line = {
    "(GET|HEAD|POST|PUT|PATCH|DELETE) (/[^ ?\"]*)[^ \"]*( HTTP/[0-9.]+)?\"? (- |-> )?"
    "([1-5][0-9][0-9])( |$)"
};

int log_status_of(const char *line) {
    auto_free char *status = pattern_part(&access_line, line, STATUS_PART);
    return status ? (int)strtol(status, NULL, 10) : 0;
}

static bool says_ready(const char *line) {
    static struct pattern ready = {
        "(^|[^[:alpha:]])(ready|listening|serving|started|running (on|at)|booting worker|"
        "reloaded|reloading|reconfiguring|resuming|(re)?connected|connection established|"
        "recovered|is up)([^[:alpha:]]|$)",
        .any_case = true
    };
    static struct pattern negated = { "(not|n't|never|until|waiting) ", .any_case = true };
    return pattern_is_in(&ready, line) && !pattern_is_in(&negated, line);
}

// Our own request may be refused for its Host, and a line may not say whose it was.
static bool may_be_ours(const char *line, const char *path) {
    return text_is(path, "/") && (strstr(line, "sidebox") || !strstr(line, "\" \""));
}

static void note_answers(struct log_summary *log, const char *lines) {
    auto_free char *copy = xstrdup(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        int64_t time;
        auto_free char *path = timestamp_parse(strsep(&line, " "), &time) && line
                                   ? pattern_part(&access_line, line, PATH_PART)
                                   : NULL;
        int status = path ? log_status_of(line) : 0;
        if (!path || (status / 100 == 4 && may_be_ours(line, path)))
            continue;
        json_object *answer = json_get(log->answers, path);
        answer = answer ? answer : json_set_object(log->answers, path);
        json_set_int(answer, "status", status);
        json_set_int(answer, "time", time);
        if (status < 400)
            json_set_int(answer, "good_at", time);
    }
}

static void classify(struct log_summary *log, json_object *group) {
    const char *text = json_get_text(group, "text");
    int status = log_status_of(text);
    if (level_is_error(text) || status >= 500) {
        json_set_bool(group, "is_error", true);
        json_set_bool(group, "is_visitors", clue_is_in(CLUE_CLIENT, text));
    } else if (!status && says_ready(text)) {
        int64_t first = json_get_int(group, "first_time");
        log->first_ready = log->first_ready ? MIN(log->first_ready, first) : first;
        log->last_ready = MAX(log->last_ready, json_get_int(group, "time"));
    }
}

void log_summary_read(struct log_summary *log, const char *lines, bool is_cut) {
    log_summary_free(log);
    *log = (struct log_summary){ repeats_group(lines, NULL), json_new_object(), .is_cut = is_cut };
    json_each (group, log->groups)
        classify(log, group);
    note_answers(log, lines);
}

void log_summary_add_file(struct log_summary *log, const char *path, const char *lines,
                          int64_t time) {
    auto_buf stamped = { 0 };
    auto_free char *copy = xstrdup(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
        buf_format(&stamped, "%s %s\n", timestamp_format(time, true).text, line);
    auto_json *groups = repeats_group(buf_text(&stamped), NULL);
    json_each (group, log->groups ? groups : NULL) {
        classify(&(struct log_summary){ 0 }, group);
        json_set_text(group, "file", path);
        json_push(log->groups, json_object_get(group));
    }
}

void log_summary_free(struct log_summary *log) {
    json_drop(&log->groups);
    json_drop(&log->answers);
}
