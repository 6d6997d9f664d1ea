#include "controller/apps.h"

#include <stdio.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/timer.h"

enum { TIDY_AGAIN_SECONDS = 2 };

static struct metric sandboxes = {
    .name = "sidebox_sandboxes",
    .help = "Opted-in apps, by the state of their sandbox.",
    .type = METRIC_GAUGE,
    .labels = { "state" },
};
static struct metric queue_depth = {
    .name = "sidebox_queue_depth",
    .help = "Apps that are waiting for a pass.",
    .type = METRIC_GAUGE,
};
static struct metric failures = {
    .name = "sidebox_pass_failures_total",
    .help = "Passes that failed or were refused.",
};
static struct metric event_to_ready = {
    .name = "sidebox_event_to_ready_seconds",
    .help = "Time from hearing of an app's start to its sandbox running.",
    .type = METRIC_HISTOGRAM,
};

struct app *apps_find(struct apps *apps, const char *id_or_prefix) {
    list_each (struct app, app, &apps->all)
        if (app->id[0] == id_or_prefix[0] && text_starts(app->id, id_or_prefix))
            return app;
    return NULL;
}

struct app *apps_get(struct apps *apps, const char *id) {
    struct app *app = apps_find(apps, id);
    if (app)
        return app;
    app = xalloc(sizeof *app);
    *app = (struct app){ .apps = apps, .name = xstrndup(id, SHORT_ID_LENGTH) };
    snprintf(app->id, sizeof app->id, "%s", id);
    list_append(&apps->all, &app->node);
    return app;
}

static void app_free(struct app *app) {
    list_remove(&app->node);
    queue_remove(&app->key);
    op_cancel(&app->pass);
    op_cancel(&app->tidying);
    op_cancel(&app->next_tidying);
    free(app->name);
    free(app->reported);
    free(app);
}

void apps_check_labels(struct apps *apps, const char *id, const char *name, json_object *labels) {
    auto_free char *typos = labels_find_typos(labels);
    struct app *app = typos ? apps_get(apps, id) : NULL;
    if (app && !app->typos_reported) {
        app->typos_reported = true;
        log_warn("label not understood", "app", name, "error", typos);
    }
}

void apps_note_unreadable(struct apps *apps, const char *id, const char *name) {
    struct app *app = apps_get(apps, id);
    if (!app->typos_reported)
        log_warn("container left out", "app", name, "error", CONTAINER_UNREADABLE);
    app->typos_reported = app->listed.by_listing = true;
}

static void report(struct app *app, const struct pass_result *result) {
    metric_add(&failures, NULL, NULL, 1);
    app->state = result->outcome == PASS_REFUSED ? APP_REFUSED : APP_FAILING;
    // An Engine that is away is reported once, not for each app.
    if (text_is(app->reported, result->err->text) || docker_last_error(app->apps->site->docker))
        return;
    xreplace(&app->reported, xstrdup(result->err->text));
    log_warn(result->is_unobserved ? "cannot inspect" : "no sandbox", "app", app->name, "error",
             app->reported);
}

static void note_settled(struct app *app, const struct observed *seen) {
    app->state = state_is_up(seen->sandbox) ? APP_RUNNING : APP_STOPPED;
    if (app->state == APP_RUNNING && app->event_at > 0)
        metric_observe(&event_to_ready, NULL, timer_now() - app->event_at);
    app->event_at = 0;
    // A sandbox that has just been started may be about to exit again.
    if (!app->attempts.failures && !app->attempts.replaced) {
        app->key.retries = 0;
        if (app->state == APP_RUNNING)
            xreplace(&app->reported, NULL);
    }
}

static void on_pass_done(void *owner, const struct pass_result *result) {
    struct app *app = owner;
    struct apps *apps = app->apps;
    const struct observation *settled =
        result->outcome == PASS_SETTLED ? result->observation : NULL;
    if (result->observation && result->observation->app)
        xreplace(&app->name, xstrdup(container_name(result->observation->app)));
    if (result->err)
        report(app, result);
    else if (settled)
        note_settled(app, &settled->seen);

    queue_done(&app->key, result->outcome == PASS_STALLED  ? RUN_STALLED
                          : result->outcome == PASS_FAILED ? RUN_FAILED
                                                           : RUN_DONE);
    if (result->outcome == PASS_UNFINISHED)
        apps_enqueue(app, PRIORITY_NORMAL);
    else if (settled && !settled->app && app->key.state == KEY_IDLE)
        app_free(app);
    if (apps_is_idle(apps))
        apps->idle(apps);
}

static void on_pass_parked(void *owner) {
    struct app *app = owner;
    queue_park(&app->key);
}

static void apps_run(struct queue *queue, struct node *key) {
    struct app *app = CONTAINER_OF(key, struct app, key.node);
    pass_start(app->apps->site, &app->pass,
               &(struct pass_request){ .app_id = app->id,
                                       .app_name = app->name,
                                       .attempts = &app->attempts,
                                       .dry_run = app->apps->dry_run,
                                       .parked = on_pass_parked,
                                       .done = on_pass_done,
                                       .owner = app });
}

static void tidy_again(void *owner) {
    apps_tidy(owner, ((struct app *)owner)->untidy_role);
}

static void on_tidied(void *owner, const struct pass_result *result) {
    struct app *app = owner;
    struct apps *apps = app->apps;
    if (result->err)
        timer_start(&app->next_tidying, TIDY_AGAIN_SECONDS, tidy_again, app);
    if (apps_is_idle(apps))
        apps->idle(apps);
}

void apps_tidy(struct app *app, enum role role) {
    app->untidy_role = role;
    pass_start(app->apps->site, &app->tidying,
               &(struct pass_request){ app->id, app->name, role, GOAL_TIDY, &app->tidy_attempts,
                                       app->apps->dry_run, .done = on_tidied, .owner = app });
}

void apps_enqueue(struct app *app, enum queue_priority priority) {
    queue_add(&app->apps->queue, &app->key, priority);
}

bool apps_is_idle(const struct apps *apps) {
    list_each (struct app, app, &apps->all)
        if (app->key.state != KEY_IDLE || app->tidying)
            return false;
    return true;
}

size_t apps_count_failing(const struct apps *apps) {
    size_t count = 0;
    list_each (struct app, app, &apps->all)
        count += app->state == APP_FAILING || app->state == APP_REFUSED;
    return count;
}

void apps_update_metrics(const struct apps *apps) {
    double counts[APP_REFUSED + 1] = { 0 };
    list_each (struct app, app, &apps->all)
        counts[app->state] += app->key.queue != NULL;
    metric_set(&sandboxes, "pending", counts[APP_PENDING]);
    metric_set(&sandboxes, "running", counts[APP_RUNNING]);
    metric_set(&sandboxes, "stopped", counts[APP_STOPPED]);
    metric_set(&sandboxes, "error", counts[APP_FAILING] + counts[APP_REFUSED]);
    metric_set(&queue_depth, NULL, (double)apps->queue.waiting.count);
    metric_add(&failures, NULL, NULL, 0);
}

void apps_open(struct apps *apps, size_t workers) {
    apps->queue = (struct queue){ .limit = workers, .run = apps_run };
}

void apps_close(struct apps *apps) {
    list_each (struct app, app, &apps->all)
        app_free(app);
    queue_stop(&apps->queue);
}
