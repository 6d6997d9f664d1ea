#include "controller/controller.h"

#include <string.h>

#include "base/log.h"
#include "base/timer.h"
#include "controller/resync.h"
#include "controller/thaw.h"
#include "docker/events.h"
#include "reconcile/plan/platform.h"

static const double LONGEST_DRAIN = 5, RELIST_AFTER = 1;

struct controller {
    struct apps apps;
    struct controller_options options;
    struct op *events, *listing, *next_listing, *drain;
    struct list thaws;
    bool owes_thorough, has_listed, ending;
    char *stream_error, *listing_error; // as reported to the operator
    void (*finished)(void *owner, bool well);
    void *owner;
};

static void controller_finish(void *owner) {
    struct controller *controller = owner;
    op_cancel(&controller->drain);
    controller->finished(controller->owner,
                         !controller->options.once ||
                             (controller->has_listed && apps_is_idle(&controller->apps) &&
                              !apps_count_failing(&controller->apps)));
}

static void on_idle(struct apps *apps) {
    struct controller *controller = CONTAINER_OF(apps, struct controller, apps);
    if (controller->ending)
        controller_finish(controller);
}

static void report_once(char **reported, const char *message, const struct error *err) {
    if (!text_is(*reported, err->text))
        log_error(message, "error", err->text);
    xreplace(reported, xstrdup(err->text));
}

static void list(void *owner);

static void on_listed(void *owner, const struct error *err) {
    struct controller *controller = owner;
    if (!err) {
        controller->has_listed = true;
        xreplace(&controller->listing_error, NULL);
    } else if (!controller->stream_error) {
        report_once(&controller->listing_error, "cannot list containers", err);
    }
    controller->owes_thorough |= err != NULL;
    if (controller->options.once) {
        controller->ending = true;
        if (apps_is_idle(&controller->apps))
            controller_finish(controller);
        return;
    }
    double delay = controller->options.resync;
    timer_start(&controller->next_listing,
                controller->owes_thorough ? MIN(delay, RELIST_AFTER) : delay, list, controller);
}

static void list(void *owner) {
    struct controller *controller = owner;
    op_cancel(&controller->next_listing);
    resync_start(&controller->apps, &controller->listing, controller->owes_thorough, on_listed,
                 controller);
    controller->owes_thorough = false;
}

static void warn_of_platform(json_object *info) {
    auto_free char *unenforced = platform_find_unenforced(info);
    struct error foreign;
    if (unenforced)
        log_warn("the Engine does not enforce a sandbox's limits", "limits", unenforced);
    if (platform_check_architecture(info, &foreign) < 0)
        log_warn("the Engine has another architecture", "error", foreign.text);
}

static void on_connected(void *owner) {
    struct controller *controller = owner;
    if (controller->stream_error)
        log_info("following the Engine again");
    xreplace(&controller->stream_error, NULL);
    warn_of_platform(docker_info(controller->apps.site->docker));
    controller->owes_thorough = true;
    // One that is under way began before the subscription, so another follows it.
    if (!controller->listing)
        list(controller);
}

static void on_lost(void *owner, const struct error *err) {
    struct controller *controller = owner;
    if (docker_events_is_error(controller->apps.site->docker, err))
        report_once(&controller->stream_error, "cannot follow the Engine", err);
}

// A container that held a sandbox's name has let go of it.
static void note_freed_name(struct apps *apps, const char *name) {
    name += text_starts(name, "/");
    const char *prefix = text_starts(name, "sidebox-") ? name + strlen("sidebox-") : NULL;
    struct app *app = text_is_hex(prefix, SHORT_ID_LENGTH) ? apps_find(apps, prefix) : NULL;
    if (app)
        apps_enqueue(app, PRIORITY_NORMAL);
}

static void note_app_event(struct app *app, const struct docker_event *event) {
    bool started = text_is(event->action, "start");
    xreplace(&app->name, xstrdup(event->name));
    if (started && app->event_at <= 0)
        app->event_at = timer_now();
    // A sandbox that outlives its app can block the removal of a volume.
    apps_enqueue(app, started ? PRIORITY_NORMAL : PRIORITY_URGENT);
}

static void note_sandbox_event(struct app *app, enum role role, const struct docker_event *event) {
    app->is_included |= sandbox_is_of_included(event->labels);
    if (!text_is(event->action, "pause"))
        apps_enqueue(app, PRIORITY_NONE); // our own steps cause these, so they end no back-off
    else if (roles[role].joins_processes)
        apps_tidy(app, role);
}

static void on_event(void *owner, const struct docker_event *event) {
    struct controller *controller = owner;
    struct apps *apps = &controller->apps;
    if (text_is_one_of(event->action, WORDS("create", "kill")))
        return;
    if (text_is_one_of(event->action, WORDS("destroy", "rename")))
        note_freed_name(apps, event->old_name ? event->old_name : event->name);
    if (!controller->options.dry_run)
        thaw_note_event(apps->site->docker, &controller->thaws, event);
    enum role role;
    const char *served = sandbox_app_id(event->name, event->labels, &role);
    if (served) {
        note_sandbox_event(apps_get(apps, served), role, event);
        return;
    }
    if (text_is(event->action, "pause"))
        return;
    if (text_is(event->action, "start"))
        apps_check_labels(apps, event->id, event->name, event->labels);
    const struct app *known = apps_find(apps, event->id);
    if (container_is_app(apps->site->policy, event->name, event->labels) ||
        (known && known->is_included))
        note_app_event(apps_get(apps, event->id), event);
}

struct controller *controller_start(const struct site *site,
                                    const struct controller_options *options,
                                    void (*finished)(void *owner, bool well), void *owner) {
    struct controller *controller = xalloc(sizeof *controller);
    *controller =
        (struct controller){ .apps = { .site = site, .dry_run = options->dry_run, .idle = on_idle },
                             .options = *options,
                             .owes_thorough = true,
                             .finished = finished,
                             .owner = owner };
    apps_open(&controller->apps, (size_t)options->workers);
    if (options->once) {
        list(controller);
        return controller;
    }
    docker_events_start(
        site->docker, &controller->events,
        &(struct docker_events_hooks){ on_connected, on_lost, on_event, controller });
    // Listings alone keep things converging, should the stream never open.
    timer_start(&controller->next_listing, MIN(options->resync, RELIST_AFTER), list, controller);
    return controller;
}

static void stop_listening(struct controller *controller) {
    thaw_cancel(&controller->thaws);
    op_cancel(&controller->events);
    op_cancel(&controller->listing);
    op_cancel(&controller->next_listing);
}

void controller_drain(struct controller *controller) {
    stop_listening(controller);
    controller->ending = true;
    if (!controller->drain)
        timer_start(&controller->drain, apps_is_idle(&controller->apps) ? 0 : LONGEST_DRAIN,
                    controller_finish, controller);
}

const char *controller_last_error(const struct controller *controller) {
    const char *last_error = docker_last_error(controller->apps.site->docker);
    return last_error                  ? last_error
           : controller->stream_error  ? controller->stream_error
           : controller->listing_error ? controller->listing_error
           : controller->has_listed    ? NULL
                                       : "the containers have not been listed yet";
}

void controller_update_metrics(const struct controller *controller) {
    apps_update_metrics(&controller->apps);
}

void controller_free(struct controller *controller) {
    if (!controller)
        return;
    stop_listening(controller);
    op_cancel(&controller->drain);
    apps_close(&controller->apps);
    free(controller->stream_error);
    free(controller->listing_error);
    free(controller);
}
