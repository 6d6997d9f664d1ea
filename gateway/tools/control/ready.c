#include "gateway/tools/control/ready.h"

#include "base/timer.h"
#include "docker/containers.h"
#include "gateway/call/inner.h"
#include "gateway/tools/table.h"

static const double USUAL_WAIT = 30, STEADY_SECONDS = 2, PAUSE = 0.1, CHECK_SECONDS = 3;
// A first start may fail only because a dependency was a moment late.
enum { CRASHES_ALLOWED = 2 };

struct ready {
    struct op op;
    struct call *call;
    struct op *step, *last_moment;
    json_object *app;
    int64_t first_restarts;
    double ends, up_since;
    bool is_checking, has_given_up;
    ready_done *done;
};

static void ready_free(struct op *op) {
    struct ready *ready = CONTAINER_OF(op, struct ready, op);
    op_cancel(&ready->step);
    op_cancel(&ready->last_moment);
    json_object_put(ready->app);
    free(ready);
}

static void ready_end(struct ready *ready, enum readiness readiness) {
    op_end(&ready->op);
    ready->done(ready->call, ready->app, readiness);
    op_free(&ready->op);
}

static void look(void *owner);

static void end_or_go_on(struct ready *ready, bool is_ready) {
    if (is_ready || timer_now() >= ready->ends)
        ready_end(ready, is_ready ? READINESS_READY : READINESS_UNREADY);
    else
        timer_start(&ready->step, PAUSE, look, ready);
}

static void note_check(struct ready *ready, json_object *probe, const char *error) {
    json_object *check = json_set_object(ready->call->result, "check");
    for (const char *const *field = WORDS("reachable", "http_status", "error", "hint"); *field;
         field++)
        json_set_shared(check, *field, json_get(probe, *field));
    json_set_text(check, "error", error);
    ready->is_checking = false;
}

// A check often cannot be made just because the app has crashed, so a fresh inspect decides.
static void give_up_checking(struct ready *ready) {
    ready->has_given_up = true;
    op_cancel(&ready->step);
    look(ready);
}

static void on_checked(void *owner, json_object *probe, const struct error *err) {
    struct ready *ready = owner;
    note_check(ready, probe, err ? err->text : NULL);
    if (err && (err->kind == ERR_FORBIDDEN || timer_now() >= ready->ends))
        give_up_checking(ready);
    else
        end_or_go_on(ready,
                     json_get_bool(probe, "reachable") && json_get_int(probe, "http_status") < 400);
}

static void start_check(struct ready *ready) {
    struct call *call = ready->call;
    auto_json *arguments = json_new_object();
    json_set_shared(arguments, "target", json_get(call->arguments, "check"));
    json_set_number(arguments, "timeout_seconds", CHECK_SECONDS);
    ready->is_checking = true;
    inner_start(call, &ready->step,
                &(struct inner_request){ &tool_check_connectivity, call->app, arguments, on_checked,
                                         ready });
}

static bool is_steady(const struct ready *ready) {
    return timer_now() - ready->up_since >= STEADY_SECONDS;
}

// A start resets the health status. After any other action, the status may be from before it.
static bool seems_ready(const struct ready *ready) {
    const char *health = json_get_text(json_get(json_get(ready->app, "State"), "Health"), "Status");
    bool has_started =
        text_is_one_of(json_get_text(ready->call->arguments, "action"), WORDS("start", "restart"));
    return health ? text_is(health, "healthy") && (has_started || is_steady(ready))
                  : is_steady(ready);
}

static void note(struct ready *ready, json_object *app) {
    if (!ready->app)
        ready->first_restarts = json_get_int(app, "RestartCount");
    if (!ready->app || container_time(app, "StartedAt") != container_time(ready->app, "StartedAt"))
        ready->up_since = timer_now();
    json_object_put(ready->app);
    ready->app = json_object_get(app);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct ready *ready = owner;
    if (err) {
        // Not "no such app", on which the call would be tried again.
        call_refuse(ready->call, ERR_UNAVAILABLE,
                    "the action was taken, but the app cannot be inspected since: %s", err->text);
        return;
    }
    note(ready, reply->json);
    enum state state = container_state(ready->app);
    int64_t crashes = json_get_int(ready->app, "RestartCount") - ready->first_restarts;
    if ((state != STATE_RUNNING && state != STATE_RESTARTING) || crashes > CRASHES_ALLOWED)
        ready_end(ready, READINESS_UNREADY);
    else if (ready->has_given_up)
        ready_end(ready, state == STATE_RUNNING && (!crashes || is_steady(ready))
                             ? READINESS_UNKNOWN
                             : READINESS_UNREADY);
    else if (state == STATE_RUNNING && json_get(ready->call->arguments, "check"))
        start_check(ready);
    else
        end_or_go_on(ready, state == STATE_RUNNING && seems_ready(ready));
}

static void look(void *owner) {
    struct ready *ready = owner;
    docker_inspect(ready->call->services.site->docker, &ready->step, ready->call->app_id,
                   on_inspected, ready);
}

// A check can wait far longer for its sandbox.
static void on_last_moment(void *owner) {
    struct ready *ready = owner;
    if (ready->is_checking) {
        note_check(ready, NULL,
                   "the sandbox, from which the check is made, did not answer in time");
        timer_start(&ready->last_moment, CHECK_SECONDS, on_last_moment, ready);
        give_up_checking(ready);
    } else if (ready->app) {
        ready_end(ready, ready->has_given_up ? READINESS_UNKNOWN : READINESS_UNREADY);
    }
}

void ready_start(struct call *call, ready_done *done) {
    double wait = json_get(call->arguments, "wait_seconds")
                      ? json_get_number(call->arguments, "wait_seconds")
                      : USUAL_WAIT;
    if (call->answer_by > 0 && !json_get(call->arguments, "wait_seconds"))
        wait = MIN(wait, MAX(call->answer_by - timer_now(), 0) /
                             (json_get(call->arguments, "undo_on_failure") ? 2 : 1));
    struct ready *ready = xalloc(sizeof *ready);
    *ready = (struct ready){ .call = call, .ends = timer_now() + wait, .done = done };
    op_begin(&ready->op, &call->step, ready_free);
    timer_start(&ready->last_moment, wait + CHECK_SECONDS + 1, on_last_moment, ready);
    look(ready);
}
