// `sidebox logs`. To follow a log it reads on from the last line's time, so a restart of the app or
// of the gateway loses nothing.
#include <stdio.h>

#include "base/timestamp.h"
#include "cli/client/client.h"
#include "cli/run.h"
#include "common/wire/protocol.h"
#include "gateway/filter/log_search.h"
#include "gateway/filter/plain.h"

enum { ALL_LINES = 100000 };
// The apps of a project are read one after another, and a match needs the lines before it. So such
// a read reaches back into the one before.
static const int64_t OVERLAP = 2 * NANOSECONDS;

static json_object *new_request(const struct config *config, const char *app) {
    json_object *arguments = client_name_apps(config, app);
    json_set_text(arguments, "since", config->since);
    json_set_text(arguments, "until", config->until);
    json_set_text(arguments, "contains", config->contains);
    json_set_text(arguments, "pattern", config->grep);
    json_set_int(arguments, "context", config->context);
    json_set_int(arguments, "tail", MAX(config->tail, 1));
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    json_set_bool(arguments, "timestamps", config->timestamps || config->follow);
    json_set_bool(arguments, "previous", config->previous);
    return arguments;
}

struct follower {
    const struct config *config;
    json_object *seen; // how often the last read had each line
    int64_t newest;    // of the lines that were read
    int64_t floor;     // lines up to this time have been printed, or were not wanted
};

static void print_line(const struct config *config, const char *line) {
    const char *text = config->timestamps ? line : line + strcspn(line, " ") + 1;
    auto_buf plain = { 0 };
    plain_add(&plain, text, strlen(text));
    buf_add_char(&plain, '\n');
    client_print_content(plain.data, plain.length);
}

// Returns whether the lines reach back to those of the read before.
static bool print_news(struct follower *follower, const char *logs) {
    auto_json *before = follower->seen;
    auto_free char *copy = xstrdup(logs);
    bool overlaps = false, has_gap = false;
    follower->seen = json_new_object();
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        auto_free char *stamp = xstrndup(line, strcspn(line, " "));
        int64_t time, count = json_get_int(follower->seen, line) + 1;
        if (!strchr(line, ' ') || !timestamp_parse(stamp, &time)) {
            has_gap = text_is(line, LOG_SEARCH_GAP);
            continue;
        }
        json_set_int(follower->seen, line, count);
        overlaps |= time <= follower->newest;
        if (time > follower->floor && count > json_get_int(before, line)) {
            fputs(has_gap ? LOG_SEARCH_GAP "\n" : "", stdout);
            print_line(follower->config, line);
        }
        has_gap = false;
    }
    return overlaps;
}

static void take_result(struct follower *follower, json_object *result, json_object *request) {
    const struct config *config = follower->config;
    bool is_first = !follower->seen;
    int64_t overlap = config->project || config->contains || config->grep ? OVERLAP : 0;
    if (!print_news(follower, is_first && !config->tail ? "" : field(result, "logs")) &&
        json_get_bool(result, "truncated"))
        client_tell(is_first ? "older lines did not fit"
                             : "the log grows too fast, so some lines were left out");
    json_set_int(request, "tail", ALL_LINES);
    if (!timestamp_parse(field(result, "newest"), &follower->newest))
        return;
    follower->floor = MAX(follower->floor, follower->newest - (is_first ? 0 : overlap / 2));
    json_set_text(request, "since", timestamp_format(follower->newest - overlap, true).text);
}

static bool is_past_until(const struct config *config) {
    int64_t until;
    return config->until && (!timestamp_parse(config->until, &until) || until < timestamp_now());
}

static int follow(const struct config *config, json_object *request, struct error *err) {
    auto_client client = { 0 };
    struct follower follower = { config };
    json_set_bool(request, "raw", config->project);
    json_object *result = client_open(&client, config, err) < 0
                              ? NULL
                              : client_call(&client, "sandbox_read_logs", request, err);
    for (bool is_last = is_past_until(config); result;
         result = client_poll(&client, "sandbox_read_logs", request, err)) {
        take_result(&follower, result, request);
        json_object_put(result);
        if (is_last || fflush(stdout) != 0)
            break;
        client_pause(1);
        is_last = is_past_until(config);
    }
    json_object_put(follower.seen);
    return ferror(stdout) ? EXIT_BY_SIGNAL + SIGPIPE : result ? 0 : EXIT_FAILURE;
}

static void print_logs(json_object *result) {
    client_print_content(field(result, "logs"), strlen(field(result, "logs")));
    client_print_note(result);
}

int run_logs(const struct config *config, char *const *words, struct error *err) {
    if (config->follow && (config->json || config->previous)) {
        error_format(err, ERR_INVALID, "--follow goes with neither --json nor --previous");
        return EXIT_USAGE;
    }
    auto_json *request = new_request(config, words[0]);
    if (config->follow)
        return follow(config, request, err);
    return config->tail ? client_show(config, "sandbox_read_logs", TAKE(request), print_logs, err)
                        : 0;
}
