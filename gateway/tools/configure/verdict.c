#include "gateway/tools/configure/verdict.h"

#include "base/timer.h"
#include "gateway/configure/condition.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/configure/safeguards.h"
#include "gateway/tools/control/news.h"
#include "gateway/tools/control/probe.h"
#include "gateway/tools/control/ready.h"

static const double WATCH_EVERY = 0.2;

static int64_t now_of(const struct call *call) {
    return docker_latest_time(call->services.site->docker);
}

static void on_old_probed(void *owner, json_object *seen, const struct error *unused) {
    struct call *call = owner;
    json_object *member = stages_item(call);
    json_set_shared(member, "earlier", seen);
    json_set_int(member, "condition",
                 condition_judge(json_get(call->scratch, "in_hand"), seen, now_of(call)));
    stages_next(call);
}

// As with `compose up`, an app that was down is started; but not one that only follows.
static void on_old(struct call *call, json_object *old) {
    json_object *member = stages_item(call);
    const char *check = json_get_text(member, "check");
    auto_json *ports = container_published_ports(old);
    enum state state = container_state(old);
    bool was_running = state == STATE_RUNNING || state == STATE_RESTARTING;
    json_set(call->scratch, "in_hand", json_object_get(old));
    json_set_bool(member, "was_running", was_running);
    json_set_bool(member, "is_to_run",
                  was_running || !text_is(json_get_text(member, "kind"), "follower"));
    call_turn_to(call, json_get(member, "entry"));
    if (state == STATE_RUNNING && (check || (json_length(ports) && !container_health(old))))
        probe_start(call, &call->step, old, check, on_old_probed, call);
    else
        on_old_probed(call, NULL, NULL);
}

void verdict_note_old(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_old);
}

// `compose start` and `compose up` take a parked container for a replica, and both would then run
// on the same volumes.
struct watch {
    struct op op;
    struct op *step;
    struct call *call;
    size_t next;
};

static void watch_free(struct op *op) {
    struct watch *watch = CONTAINER_OF(op, struct watch, op);
    op_cancel(&watch->step);
    free(watch);
}

static void watch_next(void *owner);

static void on_watched(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct watch *watch = owner;
    size_t count = json_length(plan_members(watch->call));
    watch->next = (watch->next + 1) % count;
    if (state_is_up(container_state(reply->json)) && name_is_parked(container_name(reply->json)))
        stages_refuse(watch->call, ERR_CHANGED_SINCE,
                      "someone else has started the old container meanwhile");
    else
        timer_start(&watch->step, watch->next ? 0 : WATCH_EVERY, watch_next, watch);
}

static void watch_next(void *owner) {
    struct watch *watch = owner;
    docker_inspect(watch->call->services.site->docker, &watch->step,
                   json_get_text(json_at(plan_members(watch->call), watch->next), "id"), on_watched,
                   watch);
}

void verdict_begin(struct call *call) {
    struct watch *watch = xalloc(sizeof *watch);
    watch->call = call;
    op_begin(&watch->op, &call->companion, watch_free);
    watch_next(watch);
    stages_next(call);
}

static enum condition condition_of_new(const struct call *call, json_object *member) {
    json_object *new = json_get(call->scratch, "in_hand");
    if (json_get(member, "start_error"))
        return CONDITION_UNSTARTABLE;
    if (container_state(new) != STATE_RUNNING || json_get_int(new, "RestartCount"))
        return CONDITION_CRASHED;
    json_object *check = json_get(json_get(member, "outcome"), "check");
    return json_get_bool(check, "reachable") ? CONDITION_FAILING : CONDITION_DEAF;
}

static void weigh(struct call *call, bool has_error) {
    json_object *member = stages_item(call), *outcome = json_get(member, "outcome");
    const char *name = json_get_text(member, "name"),
               *doubt = json_get_text(call->scratch, "doubt");
    plan_move_to_outcome(call, outcome);
    if (procedure_is_asked_to_stop(call)) {
        stages_refuse(call, ERR_DENIED, "the call was stopped");
    } else if (doubt && (container_state(json_get(call->scratch, "in_hand")) != STATE_RUNNING)) {
        stages_refuse(call, ERR_CHANGED_SINCE, "%s", doubt);
    } else if (doubt) {
        call_note(call, "It cannot be told whether %s is ready, since %s. So the change stays.",
                  name, doubt);
        stages_next(call);
    } else if (json_get_bool(outcome, "ready")) {
        stages_next(call);
    } else if (condition_lets_stay(json_get_int(member, "condition"),
                                   condition_of_new(call, member))) {
        call_note(
            call,
            "%s is not ready, but was not before either, and is no worse, so the change stays.",
            name);
        stages_next(call);
    } else {
        json_set_shared(call->memory, "unready", outcome);
        stages_refuse(call, ERR_APP_NOT_RUNNING, "%s did not become ready", name);
    }
}

static void on_new_judged(struct call *call, json_object *new, struct judgement judgement) {
    json_object *member = stages_item(call), *outcome = json_set_object(member, "outcome");
    ready_describe(outcome, json_get_text(member, "name"), new, judgement);
    json_set_shared(outcome, "error", json_get(member, "start_error"));
    json_set(call->scratch, "in_hand", json_object_get(new));
    json_object_object_del(call->scratch, "doubt");
    if (judgement.readiness == READINESS_UNKNOWN)
        json_set_text(call->scratch, "doubt", judgement.words);
    // Whoever stopped the app does not want the old container running either.
    json_set_bool(call->memory, "keeps_stopped",
                  judgement.by_others && container_state(new) == STATE_EXITED);
    news_read(call, json_set_object(call->scratch, "mark"), weigh);
}

static void wait_for(struct call *call, json_object *container, struct ready_request request) {
    json_object *member = stages_item(call);
    request.action = "start";
    request.check = json_get_text(member, "check");
    request.earlier = json_get(member, "earlier");
    request.acted_at = container_time(container, "StartedAt");
    ready_start(call, &request);
}

static void on_new(struct call *call, json_object *new) {
    json_object *member = stages_item(call);
    call_turn_to(call, json_get(member, "new_entry"));
    if (new &&json_get(member, "start_error"))
        on_new_judged(call, new, (struct judgement){ READINESS_UNREADY });
    else
        wait_for(call, new,
                 (struct ready_request){ .has_rollback = true,
                                         .done = on_new_judged,
                                         .is_new = true,
                                         .doubts_health =
                                             json_get(json_get(member, "edit"), "healthcheck") });
}

void verdict_judge_new(struct call *call) {
    if (json_get_bool(stages_item(call), "is_to_run"))
        stages_look(call, docker_inspect, json_get_text(stages_item(call), "new_id"), on_new);
    else
        stages_next(call);
}

static void on_new_again(struct call *call, json_object *new) {
    json_object *outcome = json_get(stages_item(call), "outcome");
    bool is_as_judged = text_is(json_get_text(outcome, "state"), state_name(container_state(new)));
    if (new && (is_as_judged || !json_get_bool(outcome, "ready")))
        stages_next(call);
    else
        on_new(call, new);
}

void verdict_look_again(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "new_id"), on_new_again);
}

bool verdict_needs_old(struct call *call) {
    json_object *member = stages_item(call);
    return member_is_replaced(call) && !json_get_bool(member, "is_old_gone") &&
           json_get(call->memory, "wave") &&
           json_get_int(member, "wave") <= json_get_int(call->memory, "wave");
}

static void on_old_judged(struct call *call, json_object *old, struct judgement judgement) {
    json_object *restored = json_set_object(stages_item(call), "restored");
    ready_describe(restored, json_get_text(stages_item(call), "name"), old, judgement);
    json_set_shared(restored, "image", json_get(json_get(old, "Config"), "Image"));
    json_set_shared(restored, "image_id", json_get(old, "Image"));
    plan_move_to_outcome(call, restored);
    stages_next(call);
}

static void on_old_awaited(struct call *call, json_object *old, struct judgement judgement) {
    json_set_bool(stages_item(call), "has_failed_since",
                  judgement.readiness == READINESS_UNREADY && !judgement.by_others);
    on_old_judged(call, old, judgement);
}

// One that was not sound before would only be waited for in vain.
static void on_old_back(struct call *call, json_object *old) {
    json_object *member = stages_item(call);
    call_turn_to(call, json_get(member, "entry"));
    if (json_get_int(member, "condition") == CONDITION_SOUND &&
        json_get_bool(member, "was_running") && !json_get_bool(call->memory, "keeps_stopped"))
        wait_for(call, old,
                 (struct ready_request){ .has_rollback = safeguards_may_restore(call),
                                         .done = on_old_awaited });
    else
        on_old_judged(call, old, (struct judgement){ READINESS_UNREADY });
}

void verdict_judge_old(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_old_back);
}
