#include "controller/controller.h"

#include <string.h>

#include "base/log.h"
#include "base/timer.h"
#include "controller/resync.h"
#include "docker/events.h"

static const double LONGEST_DRAIN = 5, RELIST_AFTER = 1;

struct controller {
    struct roster roster;
    struct controller_options options;
    struct op *events, *listing, *next_listing, *drain;
    bool owes_thorough, has_listed, ending;
    char *stream_trouble, *listing_trouble; // as reported to the operator
    void (*finished)(void *owner, bool well);
    void *owner;
};

static void finish(void *owner) {
    struct controller *controller = owner;
    op_cancel(&controller->drain);
    controller->finished(controller->owner,
                         !controller->options.once ||
                             (controller->has_listed && roster_is_idle(&controller->roster) &&
                              !roster_count_troubled(&controller->roster)));
}

static void on_idle(struct roster *roster) {
    struct controller *controller = CONTAINER_OF(roster, struct controller, roster);
    if (controller->ending)
        finish(controller);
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
        xreplace(&controller->listing_trouble, NULL);
    } else if (!controller->stream_trouble) {
        report_once(&controller->listing_trouble, "cannot list containers", err);
    }
    controller->owes_thorough |= err != NULL;
    if (controller->options.once) {
        controller->ending = true;
        if (roster_is_idle(&controller->roster))
            finish(controller);
        return;
    }
    double delay = controller->options.resync;
    timer_start(&controller->next_listing,
                controller->owes_thorough ? LESSER(delay, RELIST_AFTER) : delay, list, controller);
}

static void list(void *owner) {
    struct controller *controller = owner;
    op_cancel(&controller->next_listing);
    resync_start(&controller->roster, &controller->listing, controller->owes_thorough, on_listed,
                 controller);
    controller->owes_thorough = false;
}

static void on_connected(void *owner) {
    struct controller *controller = owner;
    if (controller->stream_trouble)
        log_info("following the Engine again");
    xreplace(&controller->stream_trouble, NULL);
    controller->owes_thorough = true;
    // One that is under way began before the subscription, so another follows it.
    if (!controller->listing)
        list(controller);
}

static void on_lost(void *owner, const struct error *err) {
    struct controller *controller = owner;
    if (docker_events_is_trouble(controller->roster.site->docker, err))
        report_once(&controller->stream_trouble, "cannot follow the Engine", err);
}

// A container that held a sandbox's name has let go of it.
static void note_freed_name(struct roster *roster, const char *name) {
    name += text_starts(name, "/");
    const char *prefix = text_starts(name, "sidebox-") ? name + strlen("sidebox-") : NULL;
    struct app *app = text_is_hex(prefix, SHORT_ID_LENGTH) ? roster_find(roster, prefix) : NULL;
    if (app)
        roster_enqueue(app, HASTE_NORMAL);
}

static void note_app_event(struct app *app, const struct docker_event *event) {
    bool started = text_is(event->action, "start");
    xreplace(&app->name, xstrdup(event->name));
    if (started && app->event_at <= 0)
        app->event_at = timer_now();
    // A sandbox that outlives its app can block the removal of a volume.
    roster_enqueue(app, started ? HASTE_NORMAL : HASTE_URGENT);
}

static void on_event(void *owner, const struct docker_event *event) {
    struct roster *roster = &((struct controller *)owner)->roster;
    if (text_is(event->action, "create"))
        return;
    if (text_is_one_of(event->action, WORDS("destroy", "rename")))
        note_freed_name(roster, event->old_name ? event->old_name : event->name);
    const char *served = sandbox_app_id(event->name, event->labels, NULL);
    if (served) {
        // Our own steps cause these, so they do not end a back-off.
        roster_enqueue(roster_get(roster, served), HASTE_NONE);
        return;
    }
    if (text_is(event->action, "start"))
        roster_check_labels(roster, event->id, event->name, event->labels);
    if (labels_opt_in(event->labels))
        note_app_event(roster_get(roster, event->id), event);
}

struct controller *controller_start(const struct site *site,
                                    const struct controller_options *options,
                                    void (*finished)(void *owner, bool well), void *owner) {
    struct controller *controller = xalloc(sizeof *controller);
    *controller = (struct controller){
        .roster = { .site = site, .dry_run = options->dry_run, .idle = on_idle },
        .options = *options,
        .owes_thorough = true,
        .finished = finished,
        .owner = owner
    };
    roster_open(&controller->roster, (size_t)options->workers);
    if (options->once) {
        list(controller);
        return controller;
    }
    docker_events_start(
        site->docker, &controller->events,
        &(struct docker_events_hooks){ on_connected, on_lost, on_event, controller });
    // Listings alone keep things converging, should the stream never open.
    timer_start(&controller->next_listing, LESSER(options->resync, RELIST_AFTER), list, controller);
    return controller;
}

static void stop_listening(struct controller *controller) {
    op_cancel(&controller->events);
    op_cancel(&controller->listing);
    op_cancel(&controller->next_listing);
}

void controller_drain(struct controller *controller) {
    stop_listening(controller);
    controller->ending = true;
    if (!controller->drain)
        timer_start(&controller->drain, roster_is_idle(&controller->roster) ? 0 : LONGEST_DRAIN,
                    finish, controller);
}

const char *controller_trouble(const struct controller *controller) {
    const char *trouble = docker_trouble(controller->roster.site->docker);
    return trouble                       ? trouble
           : controller->stream_trouble  ? controller->stream_trouble
           : controller->listing_trouble ? controller->listing_trouble
           : controller->has_listed      ? NULL
                                         : "the containers have not been listed yet";
}

void controller_update_metrics(const struct controller *controller) {
    roster_update_metrics(&controller->roster);
}

void controller_free(struct controller *controller) {
    if (!controller)
        return;
    stop_listening(controller);
    op_cancel(&controller->drain);
    roster_close(&controller->roster);
    free(controller->stream_trouble);
    free(controller->listing_trouble);
    free(controller);
}
