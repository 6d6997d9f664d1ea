#include "docker/events.h"

#include <inttypes.h>

#include "base/metrics.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"

#define FILTERS                             \
    "{\"type\":[\"container\",\"volume\"]," \
    "\"event\":[\"create\",\"start\",\"kill\",\"die\",\"stop\",\"pause\",\"rename\",\"destroy\"]}"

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

static void on_value(void *owner, json_object *value) {
    struct events *events = owner;
    json_object *actor = json_get(value, "Actor"), *attributes = json_get(actor, "Attributes");
    struct docker_event event = {
        .action = json_get_text(value, "Action"),
        .id = json_get_text(actor, "ID"),
        .name = json_get_text(attributes, "name"),
        .old_name = json_get_text(attributes, "oldName"),
        .labels = attributes,
        .signal = (int)strtol(json_get_text_or(attributes, "signal", ""), NULL, 10),
        .time = json_get_int(value, "timeNano"),
        .may_be_replayed = json_get_int(value, "timeNano") < events->live_from,
    };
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
    auto_free char *filters = text_url_escape(FILTERS);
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

bool docker_events_is_error(const struct docker *docker, const struct error *loss) {
    return docker_last_error(docker) || loss->kind != ERR_DISCONNECTED;
}
