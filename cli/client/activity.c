// `sidebox activity`.
#include "cli/client/calls.h"
#include "cli/client/client.h"
#include "cli/run.h"
#include "cli/table.h"
#include "gateway/api/routes.h"

enum { PAGE = 200, USUAL_LIMIT = 100, LONGEST_CALL = 70 };

static char *describe_call(json_object *call) {
    auto_free char *name = call_as_command(call);
    struct buf words = { 0 };
    bool is_shell = text_is(field(call, "command"), "(shell)");
    buf_add_text(&words, is_shell ? "shell" : name);
    if (*field(call, "in") && !text_is(field(call, "in"), "sandbox"))
        buf_format(&words, " --in %s", field(call, "in"));
    for (const char *const *subject =
             WORDS("command", "path", "target", "signal", "network", "change_id", "image", "env",
                   "memory", "to_revision", "project", "snapshot_id");
         *subject; subject++)
        if (*field(call, *subject) && !is_shell)
            buf_join(&words, " ", field(call, *subject));
    if (text_is(field(call, "tool"), "sandbox_job") && *field(call, "job_id"))
        buf_join(&words, " ", field(call, "job_id"));
    if (*field(call, "input"))
        buf_format(&words, " < %s", field(call, "input"));
    return buf_take(&words);
}

static bool is_false(json_object *call, const char *name) {
    return json_get(call, name) && !json_get_bool(call, name);
}

// `outcome` is only that of the call, which may be ok though nothing has worked.
static char *describe_result(json_object *call) {
    const char *outcome = field(call, "outcome");
    struct buf words = { 0 };
    if (!text_is_one_of(outcome, WORDS("ok", "started")))
        buf_add_text(&words, outcome);
    if (text_is(outcome, "started") || json_get_bool(call, "left_running"))
        buf_join(&words, ", ", "running");
    // The exit code of a job that a call has looked at is not that call's.
    if (json_get_int(call, "exit_code") && !text_is(field(call, "tool"), "sandbox_job"))
        buf_format(&words, "%sexit %d", words.length ? ", " : "",
                   (int)json_get_int(call, "exit_code"));
    const char *verdict = json_get_bool(call, "lost")          ? "lost"
                          : json_get_bool(call, "timed_out")   ? "timed_out"
                          : json_get_bool(call, "rolled_back") ? "rolled back"
                          : is_false(call, "ready")            ? "not ready"
                          : is_false(call, "reachable")        ? "not reached"
                                                               : NULL;
    if (verdict || !words.length)
        buf_join(&words, ", ", verdict ? verdict : "ok");
    return buf_take(&words);
}

static void add_row(struct table *table, json_object *call, bool is_whole) {
    const char *change = json_get_text_or(call, "change", field(call, "later_change"));
    auto_free char *time = xformat("%.19sZ", field(call, "time")), *result = describe_result(call),
                   *what = describe_call(call),
                   *shown = table_shorten(what, is_whole ? SIZE_MAX : LONGEST_CALL),
                   *changed = xformat("%s%s",
                                      *change                        ? change
                                      : json_get(call, "unrecorded") ? "unrecorded"
                                                                     : "",
                                      json_get_bool(call, "undone") ? " undone" : "");
    bool is_over = !json_get_bool(call, "left_running") && !json_get_bool(call, "lost");
    table_add_row(table, WORDS(time, field(call, "key"), field(call, "app"), result,
                               call_duration(is_over ? call : NULL).text, changed, shown));
}

static void add_filter(struct buf *query, const char *name, const char *value) {
    auto_free char *escaped = value ? text_url_escape(value) : NULL;
    if (escaped)
        buf_format(query, "&%s=%s", name, escaped);
}

static json_object *fetch_page(const struct client *client, const struct config *config,
                               const char *app, int64_t count, int64_t before, struct error *err) {
    auto_buf path = { 0 };
    buf_format(&path, ROUTE_ACTIVITY "?limit=%d", (int)MIN(count, PAGE));
    add_filter(&path, "before", before ? units_format_count(before).text : NULL);
    add_filter(&path, "app", app ? app : config->app);
    add_filter(&path, "key", config->key);
    add_filter(&path, "outcome", config->outcome);
    add_filter(&path, "since", config->since);
    add_filter(&path, "until", config->until);
    return client_ask(client, path.data, NULL, err);
}

// Otherwise a post-mortem would take an empty list for a quiet night.
static void mention_own_only(const struct client *client, const struct config *config) {
    auto_json *key = client_ask(client, "/v1/key", NULL, &(struct error){ 0 });
    if (key && !text_is(field(key, "scope"), "admin") && !text_is(config->key, field(key, "name")))
        client_tell("these are only the calls of %s; an admin key sees those of all keys",
                    field(key, "name"));
}

int run_activity(const struct config *config, char *const *words, struct error *err) {
    auto_client client = { 0 };
    auto_json *page = NULL;
    struct table table = { 0 };
    int64_t left = config->limit   ? config->limit
                   : config->since ? INT64_MAX
                                   : USUAL_LIMIT,
            before = 0;
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    table_add_row(&table, WORDS("TIME", "KEY", "APP", "RESULT", "TOOK", "CHANGE", "CALL"));
    do {
        json_drop(&page);
        page = fetch_page(&client, config, words[0], left, before, err);
        json_each (call, json_get(page, "activity")) {
            if (config->json)
                puts(json_line(call));
            else
                add_row(&table, call, config->no_trunc);
            left--;
        }
    } while ((before = json_get_int(page, "next")) && left > 0);
    if (page && !config->json)
        table_print(&table);
    strings_free(&table.cells);
    json_each (node, json_get(page, "unreachable"))
        client_tell("node %s is missing: %s", field(node, "node"), field(node, "error"));
    if (before && !config->limit)
        client_tell("there are older calls, which --since or --limit lists");
    if (page)
        mention_own_only(&client, config);
    return page ? 0 : EXIT_FAILURE;
}
