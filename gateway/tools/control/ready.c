#include "gateway/tools/control/ready.h"

#include "base/timer.h"
#include "base/timestamp.h"
#include "docker/containers.h"
#include "docker/events.h"
#include "gateway/filter/mask.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/control/probe.h"

static const double PAUSE = 0.1, LONGEST_OUTAGE = 60;

const struct argument argument_check = {
    "check", ARGUMENT_TEXT, .help = "A URL or host:port, as the app sees it, that shows it ready.",
    .audited = AUDITED_AS_NAME, .redact = mask_text
};
const struct argument argument_ready_wait = {
    "wait_seconds",
    ARGUMENT_NUMBER,
    "Until it is ready. Default: 30, or what its health check needs.",
    0,
    600,
    .least_once_approved = 30
};

struct ready {
    struct op op;
    struct call *call;
    struct ready_request request;
    struct op *step;
    struct sighting sighting;
    int64_t first_restarts;
    double began, up_since, same_since, inspected_at;
    bool has_lost_engine, was_stopped;
};

static void ready_free(struct op *op) {
    struct ready *ready = CONTAINER_OF(op, struct ready, op);
    op_cancel(&ready->step);
    json_object_put(ready->sighting.app);
    json_object_put(ready->sighting.probe);
    free(ready);
}

static void ready_end(struct ready *ready, struct judgement judgement) {
    op_end(&ready->op);
    ready->request.done(ready->call, ready->sighting.app, judgement);
    op_free(&ready->op);
}

static void on_event(void *owner, const struct docker_event *event) {
    ((struct ready *)owner)->was_stopped |=
        text_is(event->action, "kill") && !docker_signal_reloads(event->signal);
}

static void on_events(void *owner, const struct docker_reply *reply, const struct error *unused) {
    struct ready *ready = owner;
    ready_end(ready,
              ready->was_stopped
                  ? (struct judgement){ READINESS_UNKNOWN,
                                        "someone else stopped or restarted the app meanwhile",
                                        .by_others = true }
                  : (struct judgement){ READINESS_UNREADY });
}

// A `kill` can be stamped after the exit that it caused, and our reading of the Engine's clock is
// up to a second behind. So the question reaches a second ahead.
static void rule_out_other_causes(struct ready *ready) {
    struct docker *docker = ready->call->services.site->docker;
    if (ready->has_lost_engine && container_state(ready->sighting.app) == STATE_EXITED)
        ready_end(ready, (struct judgement){ READINESS_UNKNOWN, "the Engine went away meanwhile" });
    else
        docker_past_events(docker, &ready->step, ready->call->app_id, ready->request.acted_at,
                           docker_time(docker) + NANOSECONDS, on_event, on_events, ready);
}

static void look(void *owner);

static void note_time(struct ready *ready) {
    struct sighting *sighting = &ready->sighting;
    json_object *asked = json_get(ready->call->arguments, "wait_seconds");
    sighting->up_for = timer_now() - ready->up_since;
    sighting->same_for = timer_now() - ready->same_since;
    sighting->is_over = timer_now() - ready->began >= (asked ? json_object_get_double(asked)
                                                             : readiness_usual_wait(sighting->app));
}

static void judge(struct ready *ready) {
    note_time(ready);
    struct judgement judgement = readiness_judge(&ready->sighting);
    if (judgement.readiness == READINESS_UNREADY)
        rule_out_other_causes(ready);
    else if (judgement.readiness != READINESS_PENDING)
        ready_end(ready, judgement);
    else if (procedure_is_asked_to_stop(ready->call))
        ready_end(ready, (struct judgement){ READINESS_UNKNOWN, "the wait was ended by a kill" });
    else
        timer_start(&ready->step, PAUSE, look, ready);
}

static bool is_same_answer(json_object *one, json_object *other) {
    return one && other && json_get_bool(one, "reachable") == json_get_bool(other, "reachable") &&
           json_get_int(one, "http_status") == json_get_int(other, "http_status");
}

// A probe often cannot be made just because the app has crashed, so a fresh inspect decides.
static void on_probed(void *owner, json_object *seen, const struct error *err) {
    struct ready *ready = owner;
    struct sighting *sighting = &ready->sighting;
    if (!is_same_answer(seen, sighting->probe))
        ready->same_since = timer_now();
    json_object_put(sighting->probe);
    sighting->probe = json_object_get(seen);
    note_time(ready);
    sighting->cannot_probe = err && (err->kind == ERR_FORBIDDEN || sighting->is_over);
    if (sighting->has_check && err)
        json_set_text(json_set_object(ready->call->result, "check"), "error", err->text);
    else if (sighting->has_check)
        json_set_shared(ready->call->result, "check", seen);
    if (err)
        timer_start(&ready->step, PAUSE, look, ready);
    else
        judge(ready);
}

// An action on a network leaves the app's process alone, so all its uptime counts.
static void note_app(struct ready *ready, json_object *app) {
    struct sighting *sighting = &ready->sighting;
    int64_t started = container_time(app, "StartedAt"),
            now = docker_time(ready->call->services.site->docker);
    if (!sighting->app && !ready->request.is_new)
        ready->first_restarts = json_get_int(app, "RestartCount");
    if (!sighting->app || started != container_time(sighting->app, "StartedAt"))
        ready->up_since = ready->same_since = timer_now();
    if (!sighting->app && (ready->request.is_new || text_ends(sighting->action, "connect")))
        ready->up_since -= (double)MAX(now - started, 0) / (double)NANOSECONDS;
    sighting->crashes = MAX(json_get_int(app, "RestartCount") - ready->first_restarts, 0);
    json_object_put(sighting->app);
    sighting->app = json_object_get(app);
    ready->inspected_at = timer_now();
    note_time(ready);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct ready *ready = owner;
    struct sighting *sighting = &ready->sighting;
    if (err && (err->kind == ERR_NOT_FOUND || timer_now() - ready->inspected_at > LONGEST_OUTAGE)) {
        json_drop(&sighting->app);
        ready_end(ready,
                  (struct judgement){ READINESS_UNKNOWN, err->kind == ERR_NOT_FOUND
                                                             ? "the app has been removed"
                                                             : "the Engine does not answer" });
    } else if (err) {
        ready->has_lost_engine |= err->kind == ERR_DISCONNECTED;
        timer_start(&ready->step, 5 * PAUSE, look, ready);
    } else {
        note_app(ready, reply->json);
        if (readiness_needs_probe(sighting) && !sighting->cannot_probe)
            probe_start(ready->call, &ready->step, sighting->app, ready->request.check, on_probed,
                        ready);
        else
            judge(ready);
    }
}

static void look(void *owner) {
    struct ready *ready = owner;
    docker_inspect(ready->call->services.site->docker, &ready->step, ready->call->app_id,
                   on_inspected, ready);
}

void ready_start(struct call *call, const struct ready_request *request) {
    struct ready *ready = xalloc(sizeof *ready);
    *ready = (struct ready){
        .call = call,
        .request = *request,
        .sighting = { request->action, request->check, request->has_rollback,
                      .acted_at = request->acted_at, .earlier = request->earlier,
                      .doubts_health = request->doubts_health },
        .began = timer_now(),
        .inspected_at = timer_now(),
    };
    op_begin(&ready->op, &call->step, ready_free);
    look(ready);
}

void ready_describe(json_object *result, const char *name, json_object *app,
                    struct judgement judgement) {
    json_set_text(result, "app", name);
    json_set_text(result, "state", state_name(container_state(app)));
    json_set(result, "exit_code", NULL);
    if (app && !state_is_up(container_state(app)))
        json_set_int(result, "exit_code", container_exit_code(app));
    json_set(result, "health", json_object_get(json_get(container_health(app), "Status")));
    compose_describe(result, app);
    json_set(result, "ready", NULL);
    if (judgement.readiness == READINESS_UNKNOWN)
        return;
    json_set_bool(result, "ready", judgement.readiness == READINESS_READY);
    json_set_text(result, "ready_by", judgement.words);
}
