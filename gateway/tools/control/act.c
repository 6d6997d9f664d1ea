#include "gateway/tools/control/act.h"

#include "docker/containers.h"
#include "gateway/filter/mask.h"
#include "gateway/ledger/wind_up.h"
#include "gateway/procedures/stages.h"
#include "gateway/sandbox/swaps.h"
#include "gateway/tools/control/rules.h"
#include "reconcile/gather.h"

enum { SIGNAL_SECONDS = 5, ENDING_SECONDS = 4 };

struct act {
    json_object *order, *app;
    struct blueprint *blueprint;
    act_done *done;
    bool stops_first; // a restart in two halves, with a look at the binds in between
    bool has_stopped;
};

static void act_clear(void *state) {
    struct act *act = state;
    json_object_put(act->order);
    json_object_put(act->app);
    blueprint_drop(act->blueprint);
}

static const char *action_of(const struct call *call) {
    return json_get_text(((struct act *)call->state)->order, "action");
}

static void act_end(struct call *call, const struct error *err) {
    ((struct act *)call->state)->done(call, err);
}

static void check_binds(struct call *call);

static void on_answer(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct act *act = call->state;
    if (!err && act->stops_first && !act->has_stopped) {
        act->has_stopped = true;
        check_binds(call);
        return;
    }
    auto_masker masker = { 0 };
    masker_learn(&masker, act->app);
    auto_free char *said = mask_log(&masker, err ? err->text : "");
    struct error failure;
    error_format(&failure, err && err->kind == ERR_DISCONNECTED ? err->kind : ERR_CONFLICT,
                 "the %s failed: %s", action_of(call), said);
    act_end(call, err ? &failure : NULL);
}

static void ask_engine(struct call *call, const char *verb) {
    docker_control(call->services.site->docker, &call->step, call->app_id, verb, on_answer, call);
}

// The stop would end the jobs too, but in the middle of their records.
static void on_wound_up(void *owner, const struct error *unused) {
    struct call *call = owner;
    if (call->session->role == ROLE_DEBUGGER) {
        ask_engine(call, ((struct act *)call->state)->stops_first ? "stop" : action_of(call));
        return;
    }
    call_use_session(call, ROLE_DEBUGGER);
    wind_up_start(call->session, &call->step, ENDING_SECONDS, on_wound_up, call);
}

static void end_jobs(struct call *call) {
    call_use_session(call, ROLE_SANDBOX);
    wind_up_start(call->session, &call->step, ENDING_SECONDS, on_wound_up, call);
}

// An app can swap a source itself, up to its last moment. One with --rm does not survive a stop.
static void on_binds_checked(void *owner, bool has_exposed, const struct error *err) {
    struct call *call = owner;
    struct act *act = call->state;
    if (err) {
        act_end(call, err);
    } else if (act->has_stopped || text_is(action_of(call), "start")) {
        ask_engine(call, "start");
    } else {
        act->stops_first =
            has_exposed && !json_get_bool(json_get(act->app, "HostConfig"), "AutoRemove");
        end_jobs(call);
    }
}

static void check_binds(struct call *call) {
    swaps_check(call->services.sessions, &call->step,
                &(struct swaps_request){ call->app_id, ((struct act *)call->state)->blueprint,
                                         .checks_sources = true, .done = on_binds_checked,
                                         .owner = call });
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    ((struct act *)call->state)->blueprint = blueprint_keep(blueprint);
    if (err)
        act_end(call, err);
    else
        check_binds(call);
}

// A supervisor waits for signals in a way that does not show as a handler.
static bool runs_under_supervisor(json_object *app) {
    const char *program = json_get_text_or(app, "Path", "");
    return json_get_bool(json_get(app, "HostConfig"), "Init") || strstr(program, "init") ||
           strstr(program, "tini");
}

static void on_signalled(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    // If the signal ends the app, it ends the debugger too, perhaps before that has answered.
    bool has_gone = err && err->kind == ERR_DISCONNECTED;
    if (has_gone)
        call_note(call, "The debugger went away as it sent the signal.");
    else if (!err && !wire_number(reply->fields, TAG_HANDLED) &&
             !runs_under_supervisor(((struct act *)call->state)->app))
        call_note(call,
                  "The app's first process has no handler for this signal, so it has probably "
                  "ignored it. If that is a wrapper, signal the server itself with `kill`, in the "
                  "debugger.");
    if (!err)
        history_note_signal(call->services.history, call->app_id,
                            rules_signal(((struct act *)call->state)->order));
    act_end(call, has_gone ? NULL : err);
}

static void on_debugger(void *owner, const struct error *err) {
    struct call *call = owner;
    auto_wire fields = { 0 };
    wire_put_number(&fields, TAG_SIGNAL, rules_signal(((struct act *)call->state)->order));
    if (err)
        act_end(call, err);
    else
        call_ask(call, WIRE_SIGNAL, &fields, SIGNAL_SECONDS, on_signalled);
}

static void change_network(struct call *call, json_object *order) {
    // The default bridge has no names.
    bool takes_alias =
        text_is(action_of(call), "connect") && !text_is(json_get_text(order, "network"), "bridge");
    auto_json *endpoint = takes_alias && call->app->service ? json_new_object() : NULL;
    if (endpoint)
        json_set_words(endpoint, "Aliases", WORDS(call->app->service));
    docker_change_network(call->services.site->docker, &call->step,
                          json_get_text(order, "network_id"), action_of(call), call->app_id,
                          endpoint, on_answer, call);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct act *act = call->state;
    act->app = err ? NULL : json_object_get(reply->json);
    if (err) {
        act_end(call, &(struct error){ ERR_UNAVAILABLE,
                                       "the app cannot be inspected, so nothing was done" });
    } else if (json_get(act->order, "network_id")) {
        change_network(call, act->order);
    } else if (text_is(action_of(call), "signal")) {
        call_use_session(call, ROLE_DEBUGGER);
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_debugger });
    } else if (text_is(action_of(call), "stop")) {
        end_jobs(call);
    } else {
        gather_start(call->services.site, &call->step, act->app, ROLE_RESCUE, on_gathered, call);
    }
}

void act_start(struct call *call, json_object *order, act_done *done) {
    *(struct act *)call_new_state(call, sizeof(struct act), act_clear) =
        (struct act){ json_object_get(order), .done = done };
    docker_inspect(call->services.site->docker, &call->step, call->app_id, on_inspected, call);
}

void act_start_on(struct call *call, json_object *entry, const char *action, act_done *done) {
    auto_json *order = json_new_object();
    json_set_text(order, "action", action);
    call_turn_to(call, entry);
    act_start(call, order, done);
}

void act_end_stage(struct call *call, const struct error *err) {
    stages_on_done(call, err);
}

static void end_inner_call(struct call *call, const struct error *err) {
    if (!call_failed(call, err))
        call_succeed(call);
}

static void act_run(struct call *call) {
    act_start(call, call->arguments, end_inner_call);
}

const struct tool tool_act = {
    .name = "sandbox_control_app",
    .scope = SCOPE_OPERATE,
    .arguments = ARGUMENTS(ARGUMENT("action", .audited = AUDITED_AS_NAME),
                           ARGUMENT("signal", .audited = AUDITED_AS_NAME), &argument_reason),
    .run = act_run,
};
