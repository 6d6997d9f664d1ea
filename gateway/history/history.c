#include "gateway/history/history.h"

#include <string.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "docker/inspect.h"
#include "gateway/history/identity.h"
#include "gateway/history/watch.h"

static const double AGE_EVERY = 600, LOGS_EVERY = 30;
enum { MAX_REMOVED_APPS = 1000 };

#define each_watch(watch, history)                                 \
    for (struct lh_entry *entry = (history)->watches->head, *next; \
         entry && (next = entry->next, (watch) = lh_entry_v(entry)); entry = next)

static struct watch *find_watch(const struct history *history, const char *id) {
    void *watch = NULL;
    lh_table_lookup_ex(history->watches, id, &watch);
    return watch;
}

const char *history_lineage(const struct history *history, const char *container_id) {
    const struct watch *watch = find_watch(history, container_id);
    return watch ? watch->lineage : NULL;
}

const struct runs *history_runs(const struct history *history, const char *container_id) {
    const struct watch *watch = find_watch(history, container_id);
    return watch ? &watch->runs : NULL;
}

bool history_is_replaced(const struct history *history, const char *container_id) {
    const struct watch *watch = find_watch(history, container_id);
    return watch && !watch_headed_app(watch) &&
           !json_get(json_get(history->apps, watch->lineage), "removed");
}

static void save_app(const struct watch *watch, json_object *app) {
    struct rows rows = { watch->lineage };
    rows_put_app(&rows, app);
    rows_commit(&rows, watch->history->store);
}

static void note_name(const struct watch *watch, const char *name) {
    json_object *app = watch_headed_app(watch), *traits = json_get(app, "traits");
    if (!app || name_is_parked(name) || text_is(json_get_text(traits, "name"), name))
        return;
    json_set_text(traits, "name", name);
    save_app(watch, app);
}

static void make_newest(const struct watch *watch, json_object *traits) {
    json_object *app = json_new_object();
    json_set_shared(app, "traits", traits);
    json_set_text(app, "container", watch->id);
    json_set_int(app, "created", watch->created);
    json_set(watch->history->apps, watch->lineage, app);
    save_app(watch, app);
}

// A container that runs after its successor has gone is the app again.
static void on_inspected(struct watch *watch, json_object *container) {
    json_object *app = json_get(watch->history->apps, watch->lineage);
    if (json_get(app, "removed") && state_is_up(container_state(container))) {
        make_newest(watch, json_get(app, "traits"));
        if (watch->setup_digest) // so that its setup is written anew
            xreplace(&watch->setup_digest, xstrdup(""));
    }
    note_name(watch, container_name(container));
}

static void drop_app(struct history *history, const char *lineage) {
    rows_drop_app(history->store, lineage);
    json_object_object_del(history->apps, lineage);
}

// Drops the apps that were removed before a time, and the oldest of too many. One stays while any
// of its containers does.
static void drop_removed_apps(struct history *history, int64_t before) {
    auto_json *watched = json_new_object();
    struct watch *watch;
    each_watch (watch, history)
        json_set_bool(watched, watch->lineage, true);
    auto_strings due = { 0 };
    const struct lh_entry *oldest = NULL;
    size_t count = 0;
    json_each_member (member, history->apps) {
        int64_t removed = json_get_int(json_member_value(member), "removed");
        if (!removed || json_get(watched, json_member_key(member)))
            continue;
        if (removed < before)
            strings_add(&due, json_member_key(member));
        if (!count++ || removed < json_get_int(json_member_value(oldest), "removed"))
            oldest = member;
    }
    if (count > MAX_REMOVED_APPS)
        strings_add(&due, json_member_key(oldest));
    for (size_t i = 0; i < due.count; i++)
        drop_app(history, due.items[i]);
}

static void on_failed(struct watch *watch) {
    const char *name =
        json_get_text(json_get(json_get(watch->apps, watch->lineage), "traits"), "name");
    if (watch->history->failed && name)
        watch->history->failed(watch->history, watch->lineage, name, &watch->runs.failure);
}

static void on_gone(struct watch *watch, int64_t time) {
    struct history *history = watch->history;
    json_object *app = watch_headed_app(watch);
    if (app) {
        json_set_int(app, "removed", time);
        json_set_bool(app, "had_finished",
                      !watch->runs.is_stopped && watch->runs.ended && !watch->runs.exit.code);
        json_set_bool(app, "was_stopped", watch->runs.is_stopped && !watch->runs.was_forced);
        save_app(watch, app);
    }
    lh_table_delete(history->watches, watch->id);
    watch_free(watch);
    drop_removed_apps(history, 0);
}

static struct watch *add_watch(struct history *history, const char *id, const char *lineage,
                               int64_t created, const char *digest) {
    struct watch *watch = xalloc(sizeof *watch);
    *watch = (struct watch){ history,           history->store,   history->docker, history->apps,
                             xstrdup(id),       xstrdup(lineage), xstrdup(digest), created,
                             history->listings, on_inspected,     on_gone,         on_failed };
    if (lh_table_insert(history->watches, watch->id, watch) < 0)
        must(NULL);
    return watch;
}

// Of several apps that it could be, as after a change from `docker run` to compose, the last.
static const char *find_lineage(const struct history *history, json_object *traits,
                                const char *id) {
    const struct lh_entry *found = NULL;
    json_each_member (member, history->apps) {
        json_object *app = json_member_value(member);
        if (identity_continues(json_get(app, "traits"), traits, id) &&
            (!found ||
             json_get_int(app, "created") > json_get_int(json_member_value(found), "created")))
            found = member;
    }
    return found ? json_member_key(found) : NULL;
}

static const char *digest_of(json_object *image) {
    const char *reference = json_as_text(json_at(json_get(image, "RepoDigests"), 0)),
               *at = reference ? strchr(reference, '@') : NULL;
    return at ? at + 1 : NULL;
}

void history_admit(struct history *history, json_object *container, json_object *image) {
    const char *id = container_id(container);
    if (find_watch(history, id))
        return;
    auto_json *traits = identity_traits(container, image);
    const char *known = find_lineage(history, traits, id);
    auto_free char *lineage = xstrdup(known ? known : id);
    json_object *app = json_get(history->apps, lineage);
    struct watch *before = find_watch(history, json_get_text_or(app, "container", ""));
    if (before)
        last_logs_fetch_now(&before->logs);

    int64_t created = container_created(container);
    struct watch *watch = add_watch(history, id, lineage, created, digest_of(image));
    struct rows rows = { lineage, id };
    rows_claim_activity(&rows, container_name(container), app ? 0 : created);
    rows_date_removals(&rows, created);
    rows_commit(&rows, history->store);
    if (created >= json_get_int(app, "created"))
        make_newest(watch, traits);
    watch_open(watch, NULL);
    last_logs_learn(&watch->logs, container);
    watch_catch_up(watch);
}

void history_note_event(struct history *history, const struct docker_event *event) {
    struct watch *watch = find_watch(history, event->id);
    if (!watch)
        return;
    if (text_is(event->action, "rename") && !event->may_be_replayed)
        note_name(watch, event->name);
    watch_note_event(watch, event);
}

void history_note_signal(struct history *history, const char *container_id, int signal) {
    struct watch *watch = find_watch(history, container_id);
    if (watch && docker_signal_reloads(signal))
        watch_note_event(watch,
                         &(struct docker_event){ .action = "kill",
                                                 .signal = signal,
                                                 .time = docker_latest_time(history->docker) });
}

void history_note_restore(struct history *history, const char *container_id,
                          const char *snapshot_id, const char *key) {
    const struct watch *watch = find_watch(history, container_id);
    if (!watch)
        return;
    struct rows rows = { watch->lineage, watch->id };
    int64_t time = docker_latest_time(history->docker);
    auto_json *details = json_new_object();
    json_set_text(details, "snapshot_id", snapshot_id);
    json_set_text(details, "key", key);
    rows_put_event(&rows, &(struct event){ "restored", time, time, details });
    rows_commit(&rows, history->store);
}

void history_note_departure(struct history *history, const char *container_id) {
    struct watch *watch = find_watch(history, container_id);
    if (watch)
        watch_remove(watch);
}

void history_catch_up(struct history *history) {
    struct watch *watch;
    each_watch (watch, history)
        watch_catch_up(watch);
}

void history_begin_listing(struct history *history) {
    history->listings++;
}

void history_note_listed(struct history *history, json_object *container) {
    struct watch *watch = find_watch(history, container_id(container));
    if (!watch)
        return;
    watch->listing = history->listings;
    note_name(watch, container_name(container));
    watch_note_listed(watch, container);
}

void history_end_listing(struct history *history) {
    struct watch *watch;
    each_watch (watch, history)
        if (watch->listing != history->listings && !watch->held)
            watch_catch_up(watch);
}

static void on_written(void *owner) {
    waiters_wake(owner, NULL);
}

void history_await(struct history *history, struct op **slot, json_object *container, op_done *done,
                   void *owner) {
    struct watch *watch = find_watch(history, container_id(container));
    if (watch && watch_is_behind(watch, container))
        watch_catch_up(watch);
    if (watch && watch->held) {
        waiters_join(&watch->waiting, slot, done, owner);
        return;
    }
    waiters_join(&history->waiting, slot, done, owner);
    timer_start(&history->waking, 0, on_written, &history->waiting);
}

static void poll_logs(void *owner) {
    struct history *history = owner;
    struct watch *watch;
    each_watch (watch, history)
        if (watch->runs.is_running)
            last_logs_fetch(&watch->logs);
    timer_start(&history->polling, LOGS_EVERY, poll_logs, history);
}

static void drop_old(void *owner) {
    struct history *history = owner;
    int64_t before = timestamp_now() - (int64_t)(history->keep * (double)NANOSECONDS);
    rows_drop_older(history->store, before);
    drop_removed_apps(history, before);
    timer_start(&history->ageing, MAX(MIN(history->keep, AGE_EVERY), 1), drop_old, history);
}

int history_open(struct history *history, struct error *err) {
    history->apps = json_new_object();
    history->watches = must(lh_kchar_table_new(64, NULL));
    auto_json *rows = rows_load(history->store, err);
    if (!rows)
        return -1;
    json_each (row, rows) {
        const char *lineage = json_get_text_or(row, "lineage", "");
        json_object *mark = json_get(row, "mark");
        if (mark)
            watch_open(add_watch(history, json_get_text_or(row, "id", ""), lineage,
                                 json_get_int(row, "created"), json_get_text(mark, "digest")),
                       mark);
        else
            json_set_shared(history->apps, lineage, json_get(row, "app"));
    }
    drop_old(history);
    timer_start(&history->polling, LOGS_EVERY, poll_logs, history);
    return 0;
}

void history_close(struct history *history) {
    struct watch *watch;
    if (!history->watches)
        return;
    each_watch (watch, history)
        watch_free(watch);
    lh_table_free(history->watches);
    op_cancel(&history->ageing);
    op_cancel(&history->polling);
    op_cancel(&history->waking);
    json_object_put(history->apps);
}
