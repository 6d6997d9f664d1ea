// The steps that most tools share. call.h declares them.
#include "base/timer.h"
#include "gateway/apps/match.h"
#include "gateway/call/call.h"

void call_use_session(struct call *call, enum role role) {
    struct session *before = call->session;
    call->session = session_use(&call->gateway->sessions, call->app_id, role);
    session_release(before);
}

static void on_prepared(void *owner, const struct error *err) {
    struct call *call = owner;
    op_cancel(&call->step);
    op_cancel(&call->timer);
    call->sandbox_done(call, err);
}

static void on_timeout(void *owner) {
    on_prepared(owner,
                &(struct error){ ERR_UNAVAILABLE, "the sandbox is not ready yet; its image may be "
                                                  "being pulled or built. Try again in a minute" });
}

void call_prepare_sandbox(struct call *call, enum pass_goal goal, double timeout, op_done *done) {
    if (!call->session)
        call_use_session(call,
                         json_get_bool(call->arguments, "rescue") ? ROLE_RESCUE : ROLE_SANDBOX);
    if (goal == GOAL_CONVERGE && session_is_ready(call->session)) {
        done(call, NULL);
        return;
    }
    call->sandbox_done = done;
    session_prepare(call->session, &call->step, goal, on_prepared, call);
    timer_start(&call->timer, timeout, on_timeout, call);
}

void call_need_sandbox(struct call *call, op_done *done) {
    call_prepare_sandbox(call, GOAL_CONVERGE, CALL_SANDBOX_TIMEOUT, done);
}

static void on_answer(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (reply->is_late && err->kind == ERR_DISCONNECTED)
        session_check_liveness(call->session);
    call->answer_done(call, reply, err);
}

void call_ask(struct call *call, enum wire_type type, struct wire_out *fields, double seconds,
              link_done *done) {
    wire_put_number(fields, TAG_TIMEOUT_MS, (int64_t)(seconds * 1000));
    call->answer_done = done;
    link_request(call->session->link, &call->step, type, fields, seconds + 5, on_answer, call);
}

static void on_app_inspected(void *owner, const struct docker_reply *reply,
                             const struct error *err) {
    struct call *call = owner;
    struct error gone;
    bool is_in_reach = text_is(container_id(reply->json), call->app_id) &&
                       key_reaches(call->request.caller->key, container_name(reply->json));
    if (err ? err->kind == ERR_NOT_FOUND : !is_in_reach) {
        match_not_found(json_get_text(call->arguments, "app"), &gone);
        err = &gone;
    }
    if (!call_failed(call, err))
        call->app_done(call, reply->json);
}

void call_inspect_app(struct call *call, void (*done)(struct call *call, json_object *app)) {
    call->app_done = done;
    docker_inspect(call->gateway->site->docker, &call->step, call->app_id, on_app_inspected, call);
}
