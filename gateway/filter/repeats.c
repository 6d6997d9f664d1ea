#include "gateway/filter/repeats.h"

#include <ctype.h>
#include <string.h>

#include "base/buf.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/filter/trace.h"

enum { LONGEST_SHAPE = 400 };

// A 502 must not vanish among the 200s.
static bool is_failure_status(const char *line, const char *word, size_t length) {
    return length == 3 && strspn(word, TEXT_DIGITS) == 3 && (*word == '4' || *word == '5') &&
           word > line && word[-1] == ' ' && (!word[3] || word[3] == ' ');
}

static bool has_digit(const char *word, size_t length) {
    while (length && !isdigit((unsigned char)word[length - 1]))
        length--;
    return length;
}

char *repeats_shape(const char *line) {
    struct buf shape = { 0 };
    for (const char *at = line; *at && shape.length < LONGEST_SHAPE;) {
        size_t length = strspn(at, TEXT_ALNUM);
        bool varies = has_digit(at, length) && !is_failure_status(line, at, length);
        length = length ? length : 1;
        buf_add(&shape, varies ? "#" : at, varies ? 1 : length);
        at += length;
    }
    return buf_take(&shape);
}

static int by_time(const void *a, const void *b) {
    int64_t first = json_get_int(*(json_object *const *)a, "time"),
            second = json_get_int(*(json_object *const *)b, "time");
    return (first > second) - (first < second);
}

json_object *repeats_group(const char *logs, bool (*keeps)(const char *line)) {
    json_object *groups = json_new_array();
    auto_json *by_shape = json_new_object();
    auto_free char *copy = xstrdup(logs);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        int64_t time;
        if (!timestamp_parse(strsep(&line, " "), &time) || !line || !*line ||
            (keeps && !keeps(line)))
            continue;
        auto_free char *shape = repeats_shape(line);
        json_object *group = json_get(by_shape, shape);
        if (group) {
            json_set_int(
                group, "gap",
                MAX(time - json_get_int(group, "time"), json_get_int(group, "gap") / 4 * 3));
        } else {
            json_set_shared(by_shape, shape, group = json_push_object(groups));
            json_set_int(group, "first_time", time);
        }
        json_set_text(group, "text", line);
        json_set_int(group, "count", json_get_int(group, "count") + 1);
        json_set_int(group, "time", time);
    }
    json_object_array_sort(groups, by_time);
    return groups;
}

struct entry {
    struct buf text, shape;
    int64_t time;
};

// `by_shape` may be NULL.
static void add_entry(json_object *groups, json_object *by_shape, struct entry *entry) {
    json_object *group = json_get(by_shape, buf_text(&entry->shape));
    if (!group && entry->text.length > 1) {
        group = json_push_object(groups);
        json_set_text(group, "text", entry->text.data);
        json_set_int(group, "first_time", entry->time);
        if (by_shape)
            json_set_shared(by_shape, entry->shape.data, group);
    }
    if (group) {
        json_set_int(group, "count", json_get_int(group, "count") + 1);
        json_set_int(group, "time", entry->time);
    }
    buf_free(&entry->text);
    buf_free(&entry->shape);
}

json_object *repeats_group_entries(const char *logs, bool merges) {
    json_object *groups = json_new_array();
    auto_json *by_shape = merges ? json_new_object() : NULL;
    auto_free char *copy = xstrdup(logs);
    struct entry entry = { 0 };
    struct trace trace = { 0 };
    const char *previous = NULL;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        int64_t time;
        if (!timestamp_parse(strsep(&line, " "), &time) || !line)
            continue;
        if (!trace_goes_on(&trace, previous, line, time)) {
            add_entry(groups, by_shape, &entry);
            entry.time = time;
        }
        auto_free char *shape = repeats_shape(previous = line);
        buf_format(&entry.text, "%s\n", line);
        buf_format(&entry.shape, "%s\n", shape);
    }
    add_entry(groups, by_shape, &entry);
    return groups;
}
