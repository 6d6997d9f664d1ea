#include "gateway/tools/control/news.h"

#include "base/timestamp.h"
#include "gateway/call/inner.h"
#include "gateway/filter/level.h"
#include "gateway/filter/repeats.h"
#include "gateway/tools/table.h"

enum { LINES = 200, READ_BYTES = 65536, SHOWN_BYTES = 4096, MILLISECOND = 1000000 };

struct news {
    json_object *mark;
    void (*marked)(struct call *call);
    void (*read)(struct call *call, bool has_error);
    bool has_error;
};

static void read_logs(struct call *call, bool is_shown, inner_done *done) {
    json_object *mark = ((struct news *)call->state)->mark;
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", LINES);
    json_set_int(arguments, "max_bytes", is_shown ? SHOWN_BYTES : READ_BYTES);
    json_set_bool(arguments, "timestamps", !is_shown);
    json_set_shared(arguments, "since", json_get(mark, "since"));
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_read_logs, call->app, arguments, done, call });
}

static void on_old_logs(void *owner, json_object *result, const struct error *unused) {
    struct call *call = owner;
    const struct news *news = call->state;
    const char *logs = json_get_text_or(result, "logs", "");
    auto_json *groups = repeats_group(logs, NULL);
    json_object *habits = json_set_object(news->mark, "habits");
    json_each (group, groups) {
        const char *line = json_get_text(group, "text");
        auto_free char *shape = repeats_shape(line);
        // An earlier reload may have failed in just the same way.
        if (level_is_error(line) && level_of(line) != LEVEL_FATAL && !strcasestr(line, "config") &&
            !strcasestr(line, "reload"))
            json_set_bool(habits, shape, true);
    }
    int64_t end = json_get_int(json_at(groups, json_length(groups) - 1), "time");
    json_set_text(news->mark, "since", timestamp_format(end + MILLISECOND, true).text);
    news->marked(call);
}

void news_mark(struct call *call, json_object *mark, void (*then)(struct call *call)) {
    *(struct news *)call_new_state(call, sizeof(struct news), NULL) = (struct news){ mark, then };
    read_logs(call, false, on_old_logs);
}

static void on_shown_logs(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    const struct news *news = call->state;
    json_set_text(call->result, "logs", json_get_text_or(result, "logs", ""));
    if (err)
        call_note(call, "The logs are not shown: %s.", err->text);
    news->read(call, news->has_error);
}

static void on_new_logs(void *owner, json_object *result, const struct error *unused) {
    struct call *call = owner;
    struct news *news = call->state;
    auto_json *errors = repeats_group(json_get_text_or(result, "logs", ""), level_is_error);
    json_each (group, errors) {
        auto_free char *shape = repeats_shape(json_get_text(group, "text"));
        news->has_error |= !json_get(json_get(news->mark, "habits"), shape);
    }
    read_logs(call, true, on_shown_logs);
}

void news_read(struct call *call, json_object *mark,
               void (*then)(struct call *call, bool has_error)) {
    *(struct news *)call_new_state(call, sizeof(struct news), NULL) =
        (struct news){ mark, .read = then };
    read_logs(call, false, on_new_logs);
}
