// What the console shows of every app. Each answer takes a request or two to the Engine, whatever
// the number of apps, and starts no container.
#include <string.h>
#include <sys/param.h>

#include "base/timestamp.h"
#include "docker/containers.h"
#include "docker/inspect.h"
#include "gateway/activity/search.h"
#include "gateway/apps/match.h"
#include "gateway/http/exchange.h"

// Lends the entry of a container of this host, if the key reaches it.
static json_object *find_entry(const struct exchange *exchange, const char *id) {
    json_object *entry = json_get(exchange->services->local_apps->entries, id);
    return entry && key_reaches(exchange->caller.key, entry_of(entry).name) ? entry : NULL;
}

// A listing has the health only within its sentence, as in "Up 2 hours (unhealthy)".
static const char *health_in(const char *status) {
    return strstr(status, "(healthy)")            ? "healthy"
           : strstr(status, "(unhealthy)")        ? "unhealthy"
           : strstr(status, "(health: starting)") ? "starting"
                                                  : NULL;
}

static void on_container(void *owner, json_object *container) {
    struct exchange *exchange = owner;
    json_object *entry = find_entry(exchange, json_get_text_or(container, "Id", ""));
    if (!entry)
        return;
    json_object *app = json_push_object(json_get(exchange->result, "apps"));
    for (const char *const *field = WORDS("id", "app", "node", "project", "service"); *field;
         field++)
        json_set_shared(app, *field, json_get(entry, *field));
    json_set_text(app, "state", json_get_text(container, "State"));
    json_set_text(app, "status", json_get_text(container, "Status"));
    json_set_text(app, "health", health_in(json_get_text_or(container, "Status", "")));
    json_set_shared(app, "working",
                    json_get(json_get(exchange->notes, "workers"), entry_of(entry).name));
}

static void on_peers_apps(struct exchange *exchange, json_object *answers) {
    exchange_merge(exchange, answers, "apps");
    if (json_get(exchange->notes, "error")) {
        json_object *unreachable = json_get(exchange->result, "unreachable");
        peers_add_unreachable(unreachable ? unreachable
                                          : json_set_array(exchange->result, "unreachable"),
                              local_apps_node(exchange->services->local_apps),
                              exchange->services->url, json_get_text(exchange->notes, "error"));
    }
    exchange_end(exchange, NULL);
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct exchange *exchange = owner;
    json_set_text(exchange->notes, "error", err ? err->text : NULL);
    if (err && !exchange->caller.sees_peers)
        exchange_end(exchange, err);
    else
        exchange_gather(exchange, on_peers_apps);
}

static void list_containers(void *owner, const struct error *err) {
    struct exchange *exchange = owner;
    if (err)
        on_listed(exchange, NULL, err);
    else
        docker_list(exchange->services->site->docker, &exchange->step, 4, on_container, on_listed,
                    exchange);
}

static void add_worker(json_object *workers, const char *app, json_object *key) {
    if (app && key)
        json_push_new(json_ensure_array(workers, app), key);
}

static void add_keys_with_jobs(const struct exchange *exchange, json_object *workers) {
    const struct key *viewer = exchange->caller.key;
    list_each (struct job, job, &exchange->services->jobs->open)
        if (viewer->scope >= SCOPE_ADMIN ||
            text_is(json_get_text(job->record, "key_digest"), viewer->digest.hex))
            add_worker(workers, entry_of(json_get(job->record, "app")).name,
                       json_get(job->record, "key"));
}

static void on_workers(void *owner, json_object *rows, const struct error *unused) {
    struct exchange *exchange = owner;
    json_object *workers = json_set_object(exchange->notes, "workers");
    json_each (row, rows)
        add_worker(workers, json_get_text(row, "app"), json_get(row, "key"));
    add_keys_with_jobs(exchange, workers);
    struct local_apps *local_apps = exchange->services->local_apps;
    json_set_array(exchange->result, "apps");
    if (local_apps_is_current(local_apps))
        list_containers(exchange, NULL);
    else
        local_apps_refresh(local_apps, &exchange->step, list_containers, exchange);
}

static void show_overview(struct exchange *exchange) {
    enum { WORKING_SECONDS = 300 };
    activity_workers(exchange->services->activity, &exchange->step, exchange->caller.key,
                     timestamp_now() - WORKING_SECONDS * NANOSECONDS, on_workers, exchange);
}

const struct route route_overview = {
    "GET",
    "/v1/overview",
    .answer = show_overview,
    .name = "overview",
    .summary = "The state and health of each app that the key reaches, on every node; and the keys "
               "that have a job there, or have made a changing call in the last five minutes",
    .shape = "apps[]{id app node project service state status health working[]}" UNREACHABLE_SHAPE,
};

static void set_use(struct exchange *exchange, const char *name, json_object *used, int64_t less,
                    int64_t limit) {
    if (!used)
        return;
    json_object *use = json_set_object(exchange->result, name);
    json_set_int(use, "used", MAX(json_object_get_int64(used) - less, 0));
    if (limit > 0)
        json_set_int(use, "limit", limit);
}

static void on_stats(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct exchange *exchange = owner;
    json_object *app = json_get(exchange->notes, "app"), *limits = json_get(app, "HostConfig");
    json_object *memory = json_get(reply->json, "memory_stats"), *kinds = json_get(memory, "stats");
    json_object *cpu = json_set_object(exchange->result, "cpu");
    json_set_text(exchange->result, "time", timestamp_format(timestamp_now(), true).text);
    json_set_number(
        cpu, "seconds",
        json_get_number(json_get(json_get(reply->json, "cpu_stats"), "cpu_usage"), "total_usage") /
            1e9);
    if (container_cpu_limit(app) > 0)
        json_set_number(cpu, "limit", container_cpu_limit(app));
    // The file cache is left out, as in sandbox_inspect_app.
    set_use(exchange, "memory", json_get(memory, "usage"),
            json_get_int(kinds, "inactive_file") + json_get_int(kinds, "active_file"),
            json_get_int(limits, "Memory"));
    set_use(exchange, "pids", json_get(json_get(reply->json, "pids_stats"), "current"), 0,
            json_get_int(limits, "PidsLimit"));
    exchange_end(exchange, err);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct exchange *exchange = owner;
    json_set_shared(exchange->notes, "app", reply->json);
    if (!exchange_failed(exchange, err))
        docker_stats(exchange->services->site->docker, &exchange->step, exchange->id, on_stats,
                     exchange);
}

static void show_usage(struct exchange *exchange) {
    static const struct error absent = {
        ERR_NOT_FOUND, "this key sees no app with that whole ID; /v1/overview lists them"
    };
    if (find_entry(exchange, exchange->id))
        docker_inspect(exchange->services->site->docker, &exchange->step, exchange->id,
                       on_inspected, exchange);
    else
        exchange_pass_on(exchange, &absent);
}

const struct route route_usage = {
    "GET",
    "/v1/overview/{id}",
    .answer = show_usage,
    .name = "usage",
    .summary =
        "One app's use against its limits. Its CPU time is a total, so a rate takes two readings",
    .shape = "time cpu{seconds:number limit:number} memory{used:integer limit:integer} "
             "pids{used:integer limit:integer}",
};
