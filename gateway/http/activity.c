// The routes under /v1/activity.
#include "gateway/activity/search.h"

#include "base/timestamp.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/http/feed.h"
#include "gateway/tools/since.h"

#define CAST_TYPE "application/x-asciicast"

enum { USUAL_LIMIT = 50, MAX_LIMIT = 200 };

static const struct error no_such_call = {
    ERR_NOT_FOUND, "there is no such call in the activity, as far as this key can see"
};

static int64_t limit_of(const struct exchange *exchange) {
    return json_get(exchange->arguments, "limit") ? json_get_int(exchange->arguments, "limit")
                                                  : USUAL_LIMIT;
}

static int newest_first(const void *a, const void *b) {
    int64_t first = json_get_int(*(json_object *const *)a, "position"),
            second = json_get_int(*(json_object *const *)b, "position");
    return (first < second) - (first > second);
}

static void on_peers_pages(struct exchange *exchange, json_object *answers) {
    json_object *all = exchange_merge(exchange, answers, "activity");
    size_t limit = (size_t)limit_of(exchange);
    json_object_array_sort(all, newest_first);
    if (json_length(all) > limit)
        json_object_array_del_idx(all, limit, json_length(all) - limit);
    json_set_shared(exchange->result, "next", json_get(json_at(all, limit - 1), "position"));
    exchange_end(exchange, NULL);
}

static void on_page(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    auto_json *page = activity_page(rows, local_apps_node(exchange->services->local_apps));
    json_copy_members(exchange->result, page);
    if (err || json_get(page, "after"))
        exchange_end(exchange, err);
    else
        exchange_gather(exchange, on_peers_pages);
}

// A typo would otherwise look like a quiet night.
static int check_outcome(const char *outcome, struct error *err) {
    for (const struct code *code = errors_table; code->name; code++)
        if (text_is(outcome, code->name))
            return 0;
    if (!outcome || text_is_one_of(outcome, WORDS("failed", "running", "changed", "ok", "started",
                                                  "pending", "timed_out", "cancelled", "expired",
                                                  "withdrawn", "interrupted")))
        return 0;
    return error_set(err, ERR_INVALID,
                     "there is no outcome '%.40s'; use failed, running, changed, ok, pending, "
                     "cancelled, or an error's code such as denied",
                     outcome);
}

static void list_activity(struct exchange *exchange) {
    json_object *arguments = exchange->arguments;
    if (feed_is_asked_for(exchange)) {
        feed_start(exchange);
        return;
    }
    struct error err;
    if (exchange_failed(exchange,
                        since_check(arguments, &err) < 0 ||
                                check_outcome(json_get_text(arguments, "outcome"), &err) < 0
                            ? &err
                            : NULL))
        return;

    activity_search(exchange->services->activity, &exchange->step,
                    &(struct activity_search){
                        exchange->caller.key, limit_of(exchange), NULL,
                        json_get_text(arguments, "key"), json_get_text(arguments, "app"),
                        json_get_text(arguments, "outcome"), json_get_int(arguments, "before"),
                        json_get_int(arguments, "after"), since_read(arguments, timestamp_now()),
                        since_read_until(arguments, timestamp_now()) },
                    on_page, exchange);
}

const struct route route_activity = {
    "GET",
    ROUTE_ACTIVITY,
    .answer = list_activity,
    .name = "list_activity",
    .summary =
        "The key's own calls, or for an admin every key's on its apps, newest first. With Accept: "
        "text/event-stream, each call as it begins and ends; Last-Event-ID resumes that",
    .arguments = ARGUMENTS(
        ARGUMENT("key", ARGUMENT_TEXT, .help = "Only this key's calls."),
        ARGUMENT("app", ARGUMENT_TEXT,
                 .help = "Only calls on this container or service; or a pattern, such as shop-*."),
        ARGUMENT("outcome", ARGUMENT_TEXT,
                 .help = "Only this outcome; or the calls that have failed, are running or have "
                         "changed something: failed, running or changed."),
        ARGUMENT("since", ARGUMENT_TEXT,
                 .help = "Only calls that began since then, such as " SINCE_FORMS),
        ARGUMENT("until", ARGUMENT_TEXT, .help = "And not after this."),
        ARGUMENT("limit", ARGUMENT_INTEGER, "Most calls to list. Default 50.", 1, MAX_LIMIT),
        ARGUMENT("before", ARGUMENT_INTEGER, "The `next` of the page before.", 1, ARGUMENT_LARGEST),
        ARGUMENT("after", ARGUMENT_INTEGER,
                 "For peers: this node's calls with a later revision, oldest first.", 1,
                 ARGUMENT_LARGEST)),
    .shape = "activity[]{" ACTIVITY_SHAPE "} next:integer after:integer" UNREACHABLE_SHAPE,
    .media_type = "text/event-stream",
};

static void on_call(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    auto_json *page = activity_page(rows, local_apps_node(exchange->services->local_apps));
    json_copy_members(exchange->result, json_at(json_get(page, "activity"), 0));
    if (err || json_length(rows))
        exchange_end(exchange, err);
    else
        exchange_pass_on(exchange, &no_such_call);
}

static void show_call(struct exchange *exchange) {
    activity_search(exchange->services->activity, &exchange->step,
                    &(struct activity_search){ exchange->caller.key, 1, exchange->id }, on_call,
                    exchange);
}

const struct route route_call = {
    "GET",
    ROUTE_ACTIVITY "/{id}",
    .answer = show_call,
    .name = "show_call",
    .summary = "One call",
    .shape = ACTIVITY_SHAPE,
};

// Between gateways everything is JSON.
static void send_cast(void *owner, json_object *found, const struct error *err) {
    struct exchange *exchange = owner;
    json_copy_members(exchange->result, found);
    if (err || exchange->caller.is_proxied) {
        exchange_end(exchange, err);
        return;
    }
    http_respond(exchange->request, 200, CAST_TYPE, json_get_text_or(found, "cast", ""));
    exchange_free(exchange);
}

static void on_cast(void *owner, json_object *rows, const struct error *err) {
    static const struct error absent = {
        ERR_NOT_FOUND,
        "there is no such recording, as far as this key can see. Only a call on a terminal has one"
    };
    struct exchange *exchange = owner;
    auto_json *found = json_new_object();
    auto_buf cast = { 0 };
    json_each (row, rows)
        buf_add_text(&cast, json_get_text_or(row, "lines", ""));
    json_set_text(found, "cast", cast.data);
    if (err || cast.length)
        send_cast(exchange, found, err);
    else
        broadcast_find(exchange->services->peers, &exchange->step, &exchange->caller,
                       (struct peer_request){ NULL, http_path(exchange->request), NULL, 10,
                                              send_cast, exchange },
                       &absent);
}

static void show_cast(struct exchange *exchange) {
    activity_read_cast(exchange->services->activity, &exchange->step, exchange->caller.key,
                       exchange->id, on_cast, exchange);
}

const struct route route_cast = {
    "GET",
    ROUTE_ACTIVITY "/{id}/cast",
    .answer = show_cast,
    .name = "show_cast",
    .summary = "What a call's terminal showed, as asciicast v2",
    .media_type = CAST_TYPE,
};

static void stop_call(struct exchange *exchange) {
    static const struct error absent = { ERR_NOT_FOUND,
                                         "no such call is under way, as far as this key can see. "
                                         "sandbox_job kills a job that has outlasted its call" };
    if (!dispatcher_stop(exchange->server->dispatcher, exchange->id, exchange->caller.key)) {
        exchange_pass_on(exchange, &absent);
        return;
    }
    auto_json *details = json_new_object();
    json_set_text(details, "target", exchange->id);
    exchange_audit(exchange, "stop", NULL, details);
    json_set_text(exchange->result, "stopped", exchange->id);
    exchange_end(exchange, NULL);
}

const struct route route_stop = {
    "POST",
    ROUTE_ACTIVITY "/{id}/stop",
    .answer = stop_call,
    .name = "stop",
    .summary = "Ends a call that is under way, and kills its command",
    .scope = SCOPE_WRITE,
    .shape = "stopped",
};
