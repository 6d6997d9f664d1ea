#include "gateway/history/watch.h"

#include <string.h>

#include "base/crypto.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "base/turns.h"
#include "docker/containers.h"
#include "docker/inspect.h"
#include "gateway/history/setup.h"

// What an app says as it starts is worth having, and `docker rm -f` gives no warning.
static const double FIRST_LOGS_AFTER = 1;
enum { MAX_HELD = 256 };

static struct turns catch_ups = { .width = 4 };

static struct rows rows_of(const struct watch *watch) {
    return (struct rows){ watch->lineage, watch->id };
}

static void put_mark(const struct watch *watch, struct rows *rows) {
    auto_json *mark = json_new_object();
    runs_save(&watch->runs, mark);
    json_set_text(mark, "digest", watch->digest);
    json_set_text(mark, "setup_digest", watch->setup_digest);
    json_set_bool(mark, "is_draft", watch->is_draft);
    rows_put_container(rows, watch->created, mark);
}

static void commit(struct watch *watch, struct rows *rows) {
    if (rows->transaction)
        put_mark(watch, rows);
    rows_commit(rows, watch->store);
    if (watch->runs.failure.time != watch->told_failure)
        watch->failed(watch);
    watch->told_failure = watch->runs.failure.time;
}

static void save_logs(struct last_logs *logs) {
    const struct watch *watch = CONTAINER_OF(logs, struct watch, logs);
    const char *lines = last_logs_take(logs);
    struct rows rows = rows_of(watch);
    if (lines)
        rows_put_logs(&rows, lines);
    rows_commit(&rows, watch->store);
}

void watch_open(struct watch *watch, json_object *mark) {
    watch->runs = runs_restore(mark);
    watch->setup_digest = xstrdup(json_get_text(mark, "setup_digest"));
    watch->is_draft = json_get_bool(mark, "is_draft");
    watch->logs = (struct last_logs){ watch->docker, watch->id, save_logs };
    struct rows rows = rows_of(watch);
    if (!mark)
        put_mark(watch, &rows);
    rows_commit(&rows, watch->store);
}

void watch_free(struct watch *watch) {
    save_logs(&watch->logs);
    last_logs_free(&watch->logs);
    op_cancel(&watch->first_logs);
    op_cancel(&watch->turn);
    op_cancel(&watch->step);
    json_object_put(watch->container);
    json_object_put(watch->held);
    waiters_wake(&watch->waiting, NULL);
    char *owned[] = { watch->id, watch->lineage, watch->digest, watch->setup_digest,
                      watch->networks };
    for (size_t i = 0; i < COUNT(owned); i++)
        free(owned[i]);
    free(watch);
}

static void put_removal(struct watch *watch, int64_t time, bool is_time_known) {
    struct rows rows = rows_of(watch);
    rows_put_removal(&rows, time, is_time_known);
    rows_commit(&rows, watch->store);
    watch->gone(watch, time);
}

json_object *watch_headed_app(const struct watch *watch) {
    json_object *app = json_get(watch->apps, watch->lineage);
    return text_is(json_get_text(app, "container"), watch->id) ? app : NULL;
}

static void fetch_first_logs(void *owner) {
    last_logs_fetch(&((struct watch *)owner)->logs);
}

// Returns whether the watch is left.
static bool apply(struct watch *watch, const struct docker_event *event) {
    struct rows rows = rows_of(watch);
    bool is_start = text_is(event->action, "start");
    runs_note_event(&watch->runs, &rows, event);
    commit(watch, &rows);
    if (text_is(event->action, "destroy")) {
        put_removal(watch, event->time, true);
        return false;
    }
    if (is_start)
        timer_start(&watch->first_logs, watch->logs.follows ? 0 : FIRST_LOGS_AFTER,
                    fetch_first_logs, watch);
    if (text_is_one_of(event->action, WORDS("update", "rename")) ||
        (is_start && (watch->is_draft || !watch_headed_app(watch))))
        watch->wants_another = true;
    return true;
}

void watch_note_event(struct watch *watch, const struct docker_event *event) {
    if (text_is_one_of(event->action, WORDS("kill", "die", "oom")) ||
        text_is(event->health, "unhealthy"))
        last_logs_fetch_now(&watch->logs);
    if (watch->held && json_length(watch->held) < MAX_HELD && event->json)
        json_push(watch->held, json_object_get(event->json));
    else if (apply(watch, event) && watch->wants_another)
        watch_catch_up(watch);
}

static struct digest digest_of(json_object *setup) {
    return crypto_sha256(json_line(setup), strlen(json_line(setup)));
}

// Compose connects a container to its other networks only after it has created it.
static void put_setup(struct watch *watch, struct rows *rows, json_object *container) {
    auto_json *setup = setup_read(container, watch->digest);
    struct digest digest = digest_of(setup);
    if (!watch->setup_digest || (watch->is_draft && !text_is(digest.hex, watch->setup_digest)))
        rows_put_setup(rows, "created", watch->created, setup);
    else if (!text_is(digest.hex, watch->setup_digest))
        rows_put_setup(rows, "updated", docker_latest_time(watch->docker), setup);
    xreplace(&watch->setup_digest, xstrdup(digest.hex));
    watch->is_draft = !container_time(container, "StartedAt");
}

static void put_state(struct watch *watch, json_object *container) {
    struct rows rows = rows_of(watch);
    watch->inspected(watch, container);
    runs_note_state(&watch->runs, &rows, container);
    if (watch_headed_app(watch))
        put_setup(watch, &rows, container);
    commit(watch, &rows);
    bool is_first_look = !watch->networks;
    xreplace(&watch->networks, setup_networks(container));
    if (is_first_look && watch->runs.is_running && !watch->first_logs)
        timer_start(&watch->first_logs, FIRST_LOGS_AFTER, fetch_first_logs, watch);
    last_logs_learn(&watch->logs, container);
    if (watch->logs.follows && watch->runs.is_running)
        last_logs_fetch(&watch->logs);
    if (!watch->runs.is_running && watch->runs.started)
        last_logs_fetch_now(&watch->logs);
}

// One that has gone while nobody watched went before its successor came.
void watch_remove(struct watch *watch) {
    int64_t now = docker_latest_time(watch->docker),
            succeeded = json_get_int(json_get(watch->apps, watch->lineage), "created") - 1;
    put_removal(watch,
                MAX(watch_headed_app(watch) ? now : MIN(now, succeeded),
                    MAX(watch->runs.started, watch->runs.ended) + 1),
                false);
}

static void end_catch_up(struct watch *watch, bool has_gone) {
    auto_json *container = TAKE(watch->container), *held = TAKE(watch->held);
    op_cancel(&watch->turn);
    if (container)
        put_state(watch, container);
    json_each (json, held) {
        struct docker_event event = docker_event_read(json);
        if (!apply(watch, &event))
            return;
    }
    if (has_gone)
        watch_remove(watch);
    else if (watch->wants_another)
        watch_catch_up(watch);
    else
        waiters_wake(&watch->waiting, NULL);
}

// Its removal is dealt with last, as one that was held.
static void on_past_event(void *owner, const struct docker_event *event) {
    struct watch *watch = owner;
    if (text_is(event->action, "destroy"))
        json_push(watch->held, json_object_get(event->json));
    else if (!text_is_one_of(event->action, WORDS("update", "rename")))
        apply(watch, event);
}

static void on_past_events(void *owner, const struct docker_reply *reply,
                           const struct error *unused) {
    struct watch *watch = owner;
    end_catch_up(watch, !watch->container);
}

// Only events tell a stop from a crash, and how a run ended that another has followed. A `stop`
// can come just after the end, and our reading of the Engine's clock is up to a second behind.
static void ask_past_events(struct watch *watch) {
    struct docker *docker = watch->docker;
    int64_t now = docker_time(docker),
            soon = container_time(watch->container, "FinishedAt") + NANOSECONDS / 2;
    docker_past_events(docker, &watch->step, watch->id, MAX(watch->runs.started, watch->runs.ended),
                       MAX(now, MIN(soon, now + 2 * NANOSECONDS)), on_past_event, on_past_events,
                       watch);
}

// After a failure, the next listing shows whether another try is due.
static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct watch *watch = owner;
    watch->container = json_object_get(err ? NULL : reply->json);
    if (err ? err->kind == ERR_NOT_FOUND
            : container_time(reply->json, "FinishedAt") > watch->runs.ended)
        ask_past_events(watch);
    else
        end_catch_up(watch, false);
}

static void on_turn(void *owner) {
    struct watch *watch = owner;
    watch->wants_another = false;
    docker_inspect(watch->docker, &watch->step, watch->id, on_inspected, watch);
}

void watch_catch_up(struct watch *watch) {
    watch->wants_another = true;
    if (watch->held)
        return;
    watch->held = json_new_array();
    turns_wait(&catch_ups, "", &watch->turn, on_turn, watch);
}

void watch_note_listed(struct watch *watch, json_object *listed) {
    auto_free char *networks = setup_networks(listed);
    if (!watch->held && (state_is_up(container_state(listed)) != watch->runs.is_running ||
                         !text_is(watch->networks, networks)))
        watch_catch_up(watch);
}

bool watch_is_behind(const struct watch *watch, json_object *inspected) {
    auto_json *setup = setup_read(inspected, watch->digest);
    return runs_are_behind(&watch->runs, inspected) ||
           (watch_headed_app(watch) && !text_is(watch->setup_digest, digest_of(setup).hex));
}
