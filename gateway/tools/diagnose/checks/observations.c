#include "gateway/tools/diagnose/checks/observations.h"

static const int64_t HOUR = 3600 * NANOSECONDS, MILLISECOND = NANOSECONDS / 1000;

const char *compose_label(json_object *container, const char *name) {
    const char *label = container_compose_label(container, name);
    return label ? label : "";
}

bool observations_share_project(const struct observations *seen, const struct observations *other) {
    return container_project(seen->app) &&
           text_is(container_project(other->app), container_project(seen->app));
}

const struct observations *observations_of(const struct observations *seen, const char *name) {
    each_examined (other, seen)
        if (text_is(name, container_name(other->app)))
            return other;
    return NULL;
}

json_object *observations_last(const struct observations *seen, const char *const *kinds) {
    json_each (event, seen->events)
        if (text_is_one_of(json_get_text(event, "kind"), kinds))
            return event;
    return NULL;
}

int64_t event_time(json_object *event) {
    int64_t time = 0;
    timestamp_parse(json_get_text(event, "time"), &time);
    return time;
}

bool event_is_suspect(json_object *event) {
    return json_length(json_get(event, "differences")) ||
           (json_get(event, "change_id") && !json_get_bool(event, "undone") &&
            !json_get(event, "undoes"));
}

// A start by hand sets the count of restarts back.
int64_t observations_remedied_at(const struct observations *seen) {
    int64_t time = event_time(observations_last(seen, WORDS("updated", "signalled", "change")));
    return json_get_int(seen->app, "RestartCount")
               ? time
               : MAX(time, container_time(seen->app, "StartedAt"));
}

// A server that is reloaded from within, as by `nginx -s reload`, forks its workers anew. A shell
// forks itself all the time.
static int64_t workers_replaced_at(const struct observations *seen) {
    json_object *processes = json_get(seen->usage, "processes");
    int64_t youngest = INT64_MAX;
    json_each (child, processes)
        json_each (parent, json_get_int(child, "age_ms") < youngest &&
                                   !text_ends(json_get_text(child, "name"), "sh")
                               ? processes
                               : NULL)
            if (json_get_int(parent, "pid") == json_get_int(child, "parent") &&
                json_object_equal(json_get(parent, "name"), json_get(child, "name")))
                youngest = json_get_int(child, "age_ms");
    return youngest == INT64_MAX ? 0 : json_get_int(seen->usage, "time") - youngest * MILLISECOND;
}

int64_t observations_signalled_at(const struct observations *seen) {
    return event_time(observations_last(seen, WORDS("signalled")));
}

int64_t observations_reloaded_at(const struct observations *seen) {
    int64_t by_itself = MAX(seen->log.last_ready, workers_replaced_at(seen));
    return MAX(MAX(by_itself, observations_signalled_at(seen)),
               container_time(seen->app, "StartedAt"));
}

int64_t observations_renewed_at(const struct observations *seen) {
    return MAX(observations_reloaded_at(seen), observations_remedied_at(seen));
}

// A line gets its time when the Engine reads it, so a run's last ones can be later than its exit.
static int64_t end_of_last_run(json_object *app) {
    int64_t finished = MAX(container_time(app, "FinishedAt"), 0),
            pause = MAX(container_time(app, "StartedAt") - finished, 0);
    return finished + MIN(pause / 4, NANOSECONDS);
}

// Errors from before a restart by hand say nothing of now; those before a crash do.
int64_t observations_log_start(const struct observations *seen) {
    if (json_get_int(seen->app, "RestartCount"))
        return MIN(container_time(seen->app, "FinishedAt"), seen->now) - HOUR;
    if (state_is_up(container_state(seen->app)))
        return MAX(end_of_last_run(seen->app), seen->now - HOUR);
    // Older Engines stamp a start only after the app has begun to write.
    return container_time(seen->app, "StartedAt") - NANOSECONDS;
}

struct units_text observations_age(const struct observations *seen, int64_t time) {
    int64_t seconds = (seen->now - time) / NANOSECONDS;
    return units_format_duration(seconds < 1 ? 1 : (double)seconds);
}

void observations_free(struct observations *seen) {
    json_object *owned[] = { seen->app,        seen->events,       seen->usage,
                             seen->listeners,  seen->dependencies, seen->requests,
                             seen->handshakes, seen->denied,       seen->errors,
                             seen->open_errors };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_object_put(owned[i]);
    list_remove(&seen->node);
    masker_free(&seen->masker);
    log_summary_free(&seen->log);
}
