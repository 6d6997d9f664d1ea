#include "docker/events.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "base/metrics.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"

#define ACTIONS "\"create\",\"start\",\"kill\",\"die\",\"stop\",\"pause\",\"rename\",\"destroy\""
#define MORE_ACTIONS ",\"oom\",\"update\",\"health_status\""
#define FILTERS(actions) "{\"type\":[\"container\",\"volume\"],\"event\":[" actions "]}"
#define HEALTH "health_status: "

static const double FIRST_DELAY = 0.1, LONGEST_DELAY = 3, LASTING_STREAM = 1.5;

static struct metric reconnects = {
    .name = "sidebox_engine_reconnects_total",
    .help = "Times that the event stream ended or could not be opened.",
};

struct events {
    struct op op;
    struct docker *docker;
    struct docker_events_hooks hooks;
    struct op *step;
    double delay, opened_at;
    int64_t live_from; // on the Engine's clock
};

static void events_free(struct op *op) {
    struct events *events = CONTAINER_OF(op, struct events, op);
    op_cancel(&events->step);
    free(events);
}

static void on_opened(void *owner) {
    struct events *events = owner;
    events->opened_at = timer_now();
    // Our reading of that clock is up to a second behind.
    events->live_from = docker_time(events->docker) + NANOSECONDS;
    events->hooks.connected(events->hooks.owner);
}

struct docker_event docker_event_read(json_object *json) {
    json_object *actor = json_get(json, "Actor"), *attributes = json_get(actor, "Attributes");
    const char *action = json_get_text(json, "Action");
    return (struct docker_event){
        .json = json,
        .action = action,
        .id = json_get_text(actor, "ID"),
        .name = json_get_text(attributes, "name"),
        .old_name = json_get_text(attributes, "oldName"),
        .labels = attributes,
        .health = text_starts(action, HEALTH) ? action + strlen(HEALTH) : NULL,
        .signal = (int)strtol(json_get_text_or(attributes, "signal", ""), NULL, 10),
        .exit_code = (int)strtol(json_get_text_or(attributes, "exitCode", "-1"), NULL, 10),
        .time = json_get_int(json, "timeNano"),
    };
}

bool docker_signal_reloads(int signal) {
    return signal == SIGHUP || signal == SIGUSR1 || signal == SIGUSR2;
}

static void on_value(void *owner, json_object *value) {
    struct events *events = owner;
    struct docker_event event = docker_event_read(value);
    event.may_be_replayed = event.time < events->live_from;
    if (text_is(json_get_text(value, "Type"), "volume")) {
        if (events->hooks.volume_gone && event.id && text_is(event.action, "destroy"))
            events->hooks.volume_gone(events->hooks.owner, event.id, event.time);
        return;
    }
    if (event.action && event.name && text_is_hex(event.id, 64))
        events->hooks.event(events->hooks.owner, &event);
}

static void reconnect(void *owner);

static void on_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct events *events = owner;
    // Some Engines and proxies accept the stream and end it at once.
    if (events->opened_at > 0 && timer_now() - events->opened_at >= LASTING_STREAM)
        events->delay = FIRST_DELAY;
    events->opened_at = 0;
    timer_start(&events->step, events->delay, reconnect, events);
    events->delay = MIN(events->delay * 2, LONGEST_DELAY);
    metric_add(&reconnects, NULL, NULL, 1);
    docker_forget_version(events->docker);
    events->hooks.lost(events->hooks.owner,
                       err ? err : &(struct error){ ERR_DISCONNECTED, "the event stream ended" });
}

static void subscribe(void *owner, const struct error *err) {
    struct events *events = owner;
    if (err) {
        on_ended(events, NULL, err);
        return;
    }
    // The head arrives before the subscription exists; `since` covers that gap.
    auto_free char *filters =
        text_url_escape(events->hooks.has_more ? FILTERS(ACTIONS MORE_ACTIONS) : FILTERS(ACTIONS));
    auto_free char *path = xformat("/events?since=%" PRId64 "&filters=%s",
                                   docker_time(events->docker) / NANOSECONDS - 2, filters);
    docker_call(events->docker, &events->step,
                &(struct docker_request){ .path = path,
                                          .timeout = -1,
                                          // Only an end shows that a silent stream still worked.
                                          .idle_timeout = 300,
                                          .opened = on_opened,
                                          .each = on_value,
                                          .done = on_ended,
                                          .owner = events });
}

static void reconnect(void *owner) {
    struct events *events = owner;
    docker_connect(events->docker, &events->step, subscribe, events);
}

void docker_events_start(struct docker *docker, struct op **slot,
                         const struct docker_events_hooks *hooks) {
    struct events *events = xalloc(sizeof *events);
    *events = (struct events){ .docker = docker, .hooks = *hooks, .delay = FIRST_DELAY };
    op_begin(&events->op, slot, events_free);
    metric_add(&reconnects, NULL, NULL, 0);
    reconnect(events);
}

struct past {
    struct op op;
    struct op *request;
    void (*each)(void *owner, const struct docker_event *event);
    docker_done *done;
    void *owner;
};

static void past_free(struct op *op) {
    struct past *past = CONTAINER_OF(op, struct past, op);
    op_cancel(&past->request);
    free(past);
}

static void on_past_value(void *owner, json_object *value) {
    struct past *past = owner;
    struct docker_event event = docker_event_read(value);
    past->each(past->owner, &event);
}

static void on_past_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct past *past = owner;
    op_end(&past->op);
    past->done(past->owner, reply, err);
    op_free(&past->op);
}

void docker_past_events(struct docker *docker, struct op **slot, const char *id, int64_t since,
                        int64_t until, void (*each)(void *owner, const struct docker_event *event),
                        docker_done *done, void *owner) {
    struct past *past = xalloc(sizeof *past);
    *past = (struct past){ .each = each, .done = done, .owner = owner };
    op_begin(&past->op, slot, past_free);
    auto_free char *filters =
        xformat("{\"container\":[\"%s\"],\"event\":[" ACTIONS MORE_ACTIONS "]}", id);
    auto_free char *escaped = text_url_escape(filters);
    auto_free char *path = xformat("/events?since=%" PRId64 ".%09" PRId64 "&until=%" PRId64
                                   ".%09" PRId64 "&filters=%s",
                                   since / NANOSECONDS, since % NANOSECONDS, until / NANOSECONDS,
                                   until % NANOSECONDS, escaped);
    docker_call(docker, &past->request,
                &(struct docker_request){ .path = path,
                                          .timeout = 3,
                                          .each = on_past_value,
                                          .done = on_past_ended,
                                          .owner = past });
}

bool docker_events_is_error(const struct docker *docker, const struct error *loss) {
    return docker_last_error(docker) || loss->kind != ERR_DISCONNECTED;
}
