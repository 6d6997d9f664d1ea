#include "gateway/tools/diagnose/examine.h"

#include <sys/param.h>

#include "docker/containers.h"
#include "gateway/call/inner.h"
#include "gateway/filter/level.h"
#include "gateway/filter/repeats.h"
#include "gateway/tools/app/survey.h"
#include "gateway/tools/diagnose/dependencies.h"
#include "gateway/tools/diagnose/dependency_probe.h"
#include "gateway/tools/diagnose/verdict.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/report.h"
#include "gateway/tools/table.h"

enum { LOG_LINES = 500, LOG_BYTES = 128 * 1024, MAX_EVENTS = 256, RUNNER_SECONDS = 5 };
static const int64_t HOUR = 3600 * NANOSECONDS;

// The log, the events and the runner are asked side by side.
struct examination {
    struct observations seen; // which owns its JSON, but for the neighbours
    struct masker masker;
    char *last_line;
    struct buf gaps; // what could not be observed
    struct op *logs, *events, *listeners, *probes[DEPENDENCIES_MAX];
    int open_questions;
};

static void examination_clear(void *state) {
    struct examination *examination = state;
    struct observations *seen = &examination->seen;
    op_cancel(&examination->logs);
    op_cancel(&examination->events);
    op_cancel(&examination->listeners);
    for (size_t i = 0; i < DEPENDENCIES_MAX; i++)
        op_cancel(&examination->probes[i]);
    json_object *owned[] = { seen->app,   seen->events,    seen->errors,
                             seen->usage, seen->listeners, seen->dependencies };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_object_put(owned[i]);
    masker_free(&examination->masker);
    free(examination->last_line);
    buf_free(&examination->gaps);
}

static void note_gap(struct call *call, const char *what, const struct error *err) {
    if (err)
        buf_format(&((struct examination *)call->state)->gaps, ". Not seen: %s (%.200s)", what,
                   err->text);
}

static void on_answered(void *owner, const struct error *unused) {
    struct call *call = owner;
    struct examination *examination = call->state;
    if (--examination->open_questions)
        return;
    auto_free char *summary = verdict_summary(&examination->seen);
    json_set_format(call->result, "summary", "%s%s", summary, buf_text(&examination->gaps));
    json_set(call->result, "findings", verdict_findings(&examination->seen));
    call_succeed(call);
}

static void on_logs(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    struct examination *examination = call->state;
    const char *logs = json_get_text_or(result, "logs", "");
    auto_json *lines =
        state_is_up(container_state(examination->seen.app)) ? NULL : repeats_group(logs, NULL);
    examination->seen.errors = repeats_group(logs, level_is_error);
    examination->seen.last_line = examination->last_line =
        xstrdup(json_get_text(json_at(lines, json_length(lines) - 1), "text"));
    note_gap(call, "its log", err);
    on_answered(call, NULL);
}

// A line gets its time when the Engine reads it, so a run's last ones can be later than its exit.
static int64_t end_of_last_run(json_object *app) {
    int64_t finished = MAX(container_time(app, "FinishedAt"), 0),
            pause = MAX(container_time(app, "StartedAt") - finished, 0);
    return finished + MIN(pause / 4, NANOSECONDS);
}

// Errors from before a restart by hand say nothing of now; those before a crash do.
static int64_t start_of_relevant_log(const struct observations *seen) {
    if (json_get_int(seen->app, "RestartCount"))
        return MIN(container_time(seen->app, "FinishedAt"), seen->now) - HOUR;
    if (state_is_up(container_state(seen->app)))
        return MAX(end_of_last_run(seen->app), seen->now - HOUR);
    // Older Engines stamp a start only after the app has begun to write.
    return container_time(seen->app, "StartedAt") - NANOSECONDS;
}

static void ask_logs(struct call *call) {
    struct examination *examination = call->state;
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", LOG_LINES);
    json_set_int(arguments, "max_bytes", LOG_BYTES);
    json_set_bool(arguments, "timestamps", true);
    json_set_text(arguments, "since",
                  timestamp_format(MAX(start_of_relevant_log(&examination->seen), 0), true).text);
    examination->open_questions++;
    inner_start(call, &examination->logs,
                &(struct inner_request){ &tool_read_logs, call->app, arguments, on_logs, call });
}

static void on_event(void *owner, json_object *event) {
    json_object *events = ((struct examination *)((struct call *)owner)->state)->seen.events;
    if (json_length(events) < MAX_EVENTS)
        json_push(events, json_object_get(event));
}

static void on_events(void *owner, const struct docker_reply *reply, const struct error *unused) {
    on_answered(owner, NULL);
}

static void ask_events(struct call *call) {
    struct examination *examination = call->state;
    struct observations *seen = &examination->seen;
    // Our reading of the clock is behind, so a `stop` just after the end could be missed.
    int64_t until = MAX(seen->now, MIN(container_time(seen->app, "FinishedAt") + NANOSECONDS / 2,
                                       seen->now + 2 * NANOSECONDS));
    seen->events = json_new_array();
    examination->open_questions++;
    docker_past_events(call->services.site->docker, &examination->events, call->app_id,
                       MAX(seen->now - HOUR, 0), until, on_event, on_events, call);
}

static void on_listeners(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    ((struct examination *)call->state)->seen.listeners =
        err ? NULL : report_listeners(reply->fields);
    note_gap(call, "its ports", err);
    on_answered(call, NULL);
}

static void ask_network(void *owner, const struct error *err) {
    struct call *call = owner;
    struct examination *examination = call->state;
    if (err || call->session->blueprint->spec.no_network) {
        on_listeners(
            call, NULL,
            err ? err
                : &(struct error){ ERR_FORBIDDEN, "the sandbox is not in the app's network" });
        return;
    }
    struct op **slot = examination->probes;
    json_each (dependency, examination->seen.dependencies) {
        if (json_get_bool(dependency, "is_local"))
            continue;
        examination->open_questions++;
        dependency_probe_start(call, slot++, dependency, examination->seen.neighbours, on_answered,
                               call);
    }
    auto_wire none = { 0 };
    session_ask(call->session, call->caller->key->name, &examination->listeners, WIRE_LISTENERS,
                &none, RUNNER_SECONDS, on_listeners, call);
}

// Without a debugger, the sandbox still has the app's network.
static void on_surveyed(struct call *call, json_object *usage, const struct error *err) {
    ((struct examination *)call->state)->seen.usage = json_object_get(usage);
    note_gap(call, "its resources and files", err);
    if (err)
        call_use_session(call, ROLE_SANDBOX);
    call_prepare_sandbox(call,
                         (struct prepare_request){ .is_optional = true, .done = ask_network });
}

static void on_app(struct call *call, json_object *app) {
    struct examination *examination = call_new_state(call, sizeof *examination, examination_clear);
    const struct examine_input *input = call->input;
    masker_learn(&examination->masker, app);
    examination->seen = (struct observations){
        json_object_get(app),
        docker_time(call->services.site->docker),
        &examination->masker,
        .dependencies = dependencies_find(app, &examination->masker),
        .neighbours = input->neighbours,
    };
    ask_logs(call);
    if (container_state(app) != STATE_RUNNING || json_get_int(app, "RestartCount"))
        ask_events(call);
    if (container_state(app) == STATE_RUNNING && input->is_deep) {
        examination->open_questions++;
        survey_start(call, app, SURVEY_CHANGES, on_surveyed);
    }
}

static void examine_run(struct call *call) {
    inspect_start(call, on_app);
}

const struct tool tool_examine = { .name = "examine", .scope = SCOPE_READ, .run = examine_run };
