// The procedure's memory has the `order` of act.h, the `check`, the `earlier` probe, the `mark` of
// news.h, the app's `started_at` before the action, `acted_at`, and `is_repeat` in the second
// round.
#include "gateway/tools/control/steps.h"

#include "base/timestamp.h"
#include "docker/containers.h"
#include "gateway/call/inner.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/control/act.h"
#include "gateway/tools/control/news.h"
#include "gateway/tools/control/permit.h"
#include "gateway/tools/control/probe.h"
#include "gateway/tools/control/ready.h"
#include "gateway/tools/control/rollback.h"
#include "gateway/tools/observe.h"

static json_object *recall(struct call *call, const char *name) {
    return json_get(call->memory, name);
}

static const char *action_of(struct call *call) {
    return json_get_text(recall(call, "order"), "action");
}

static bool may_roll_back(struct call *call) {
    return json_get(call->arguments, argument_undo_on_failure.name) && !recall(call, "is_repeat");
}

static void act_with_audit(struct call *call, json_object *order, inner_done *done) {
    json_set_text(order, "reason", "the app did not become ready");
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_act, call->app, order, done, call });
}

static void mark_log(struct call *call);

static void on_undone(struct call *call) {
    json_set_bool(call->memory, "is_repeat", true);
    call_note(call,
              "The app did not become ready, as `first` shows, so the changes in `undone` were "
              "undone and the action was repeated.");
    mark_log(call);
}

static void undo(struct call *call) {
    rollback_undo(call, on_undone);
}

static void on_halted(void *owner, json_object *result, const struct error *unused) {
    procedure_step(owner, "undo", "undoing the changes", undo);
}

static void halt(struct call *call) {
    auto_json *order = json_new_object();
    json_set_text(order, "action", "stop");
    act_with_audit(call, order, on_halted);
}

static void roll_back(struct call *call) {
    json_object *first = call->result;
    call->result = json_new_object();
    json_set(call->result, "first", first);
    if (text_is(action_of(call), "signal") && text_is(json_get_text(first, "state"), "running")) {
        on_halted(call, NULL, NULL);
        return;
    }
    json_set_text(json_set_object(call->memory, "order"), "action", "start");
    procedure_step(call, "halt", "stopping the app, which is not ready", halt);
}

static void on_news(struct call *call, bool has_error) {
    json_object *result = call->result;
    bool is_reload = text_is(action_of(call), "signal") && json_get_bool(result, "ready");
    if (is_reload && has_error) {
        json_set_bool(result, "ready", false);
        json_object_object_del(result, "ready_by");
        call_note(call,
                  "It logged an error after the signal, so it has probably kept its old settings.");
    }
    bool is_unready = json_get(result, "ready") && !json_get_bool(result, "ready");
    if (is_unready && !text_is(action_of(call), "stop"))
        call_note(
            call,
            "The app is not ready. Read `logs`, or call sandbox_diagnose. A wrong variable or "
            "limit is changed %s.",
            json_get_text_or(call->memory, "where", ""));
    if (is_unready && may_roll_back(call)) {
        roll_back(call);
        return;
    }
    if (may_roll_back(call))
        json_set_array(result, "undone");
    call_succeed(call);
}

static void on_settled(struct call *call, json_object *app, struct judgement judgement) {
    ready_describe(call->result, call->app->name, app, judgement);
    if (judgement.readiness == READINESS_UNKNOWN)
        call_note(call, "It cannot be told whether the app is ready, since %s.%s", judgement.words,
                  may_roll_back(call) ? " So nothing was undone." : "");
    if (json_get(call->arguments, "network"))
        call_note(call, "This lasts until the container is recreated. A lasting change is made %s.",
                  json_get_text_or(call->memory, "where", ""));
    news_read(call, recall(call, "mark"), on_news);
}

static void wait_until_ready(struct call *call) {
    json_object *memory = call->memory;
    ready_start(call, &(struct ready_request){
                          action_of(call), json_get_text(memory, "check"), recall(call, "earlier"),
                          json_get_int(memory, "acted_at"), may_roll_back(call), on_settled });
}

static void on_inspected_after(void *owner, const struct docker_reply *reply,
                               const struct error *err) {
    struct call *call = owner;
    json_object *app = err ? NULL : reply->json;
    // Our reading of the Engine's clock is up to a second behind.
    int64_t now = docker_time(call->services.site->docker) + NANOSECONDS;
    json_set_int(call->memory, "acted_at",
                 app && text_ends(action_of(call), "start") ? container_time(app, "StartedAt")
                                                            : now);
    if (app && (text_is(action_of(call), "stop") || json_get(call->result, "error")))
        on_settled(call, app, (struct judgement){ READINESS_UNREADY });
    else
        procedure_step(call, "wait", "waiting until the app is ready", wait_until_ready);
}

// A start that fails is the plainest way not to be ready.
static void on_acted(struct call *call, const struct error *err) {
    bool has_changes = json_get(call->arguments, argument_undo_on_failure.name);
    bool goes_on =
        err && (recall(call, "is_repeat") ||
                (has_changes && (err->kind == ERR_CONFLICT || err->kind == ERR_DISCONNECTED)));
    if (!goes_on && call_failed(call, err))
        return;
    if (err && err->kind != ERR_DISCONNECTED)
        json_set_text(call->result, "error", err->text);
    docker_inspect(call->services.site->docker, &call->step, call->app_id, on_inspected_after,
                   call);
}

static void on_repeated(void *owner, json_object *result, const struct error *err) {
    on_acted(owner, err);
}

static void act(struct call *call) {
    if (recall(call, "is_repeat"))
        act_with_audit(call, recall(call, "order"), on_repeated);
    else
        act_start(call, recall(call, "order"), on_acted);
}

static void on_inspected_before(void *owner, const struct docker_reply *reply,
                                const struct error *err) {
    struct call *call = owner;
    auto_free char *words =
        xformat("%s%s", action_of(call), recall(call, "is_repeat") ? " again" : "");
    if (!err)
        json_set_int(call->memory, "started_at", container_time(reply->json, "StartedAt"));
    procedure_step(call, "act", words, act);
}

static void on_marked(struct call *call) {
    docker_inspect(call->services.site->docker, &call->step, call->app_id, on_inspected_before,
                   call);
}

static void mark_log(struct call *call) {
    news_mark(call, json_set_object(call->memory, "mark"), on_marked);
}

static void on_foreseen(struct call *call, const char *diff) {
    mark_log(call);
}

static void on_probed(void *owner, json_object *seen, const struct error *unused) {
    struct call *call = owner;
    json_set_shared(call->memory, "earlier", seen);
    rollback_foresee(call, on_foreseen);
}

static void on_permitted(struct call *call, json_object *app, const char *network_id,
                         const char *label_check) {
    json_object *memory = call->memory, *order = json_set_object(memory, "order");
    for (const char *const *name = WORDS("action", "signal", "network"); *name; name++)
        json_set_shared(order, *name, json_get(call->arguments, *name));
    json_set_text(order, "network_id", network_id);
    json_set_text(memory, "check", json_get_text_or(call->arguments, "check", label_check));
    auto_free char *where = compose_advise(app, call->caller->key->scope >= SCOPE_DEPLOY);
    json_set_text(memory, "where", where);
    auto_json *ports = container_published_ports(app);
    if (container_state(app) == STATE_RUNNING && !text_is(action_of(call), "stop") &&
        (recall(call, "check") || json_length(ports) > 1))
        probe_start(call, &call->step, app, json_get_text(memory, "check"), on_probed, call);
    else
        on_probed(call, NULL, NULL);
}

// It shows whether a start has happened. Of a signal nothing shows, and a second could do harm, so
// it is sent again only if an undo depends on it.
static void on_inspected_anew(void *owner, const struct docker_reply *reply,
                              const struct error *err) {
    struct call *call = owner;
    bool has_started = !err && container_time(reply->json, "StartedAt") !=
                                   json_get_int(call->memory, "started_at");
    if (text_is(action_of(call), "signal") &&
        !json_get(call->arguments, argument_undo_on_failure.name))
        call_refuse(call, ERR_UNAVAILABLE,
                    "the gateway stopped as it sent the signal, which may or may not have arrived");
    else if (has_started && text_ends(action_of(call), "start"))
        on_acted(call, NULL);
    else
        act(call);
}

void steps_proceed(struct call *call) {
    const char *step = json_get_text(call->memory, "step");
    if (!step)
        permit_start(call, on_permitted);
    else if (text_is(step, "act"))
        docker_inspect(call->services.site->docker, &call->step, call->app_id, on_inspected_anew,
                       call);
    else if (text_is(step, "wait"))
        wait_until_ready(call);
    else if (text_is(step, "halt"))
        halt(call);
    else
        undo(call);
}
