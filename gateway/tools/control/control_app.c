// Checks the app, notes where its log ends, acts, waits until it is ready, and reads the new lines.
#include "base/timestamp.h"
#include "docker/control.h"
#include "gateway/call/inner.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/compose.h"
#include "gateway/tools/control/network.h"
#include "gateway/tools/control/ready.h"
#include "gateway/tools/control/rollback.h"
#include "gateway/tools/control/rules.h"
#include "gateway/tools/inspect.h"
#include "gateway/tools/neighbours.h"
#include "gateway/tools/recording.h"
#include "gateway/tools/table.h"
#include "reconcile/gather.h"

enum { SIGNAL_SECONDS = 5, SHOWN_BYTES = 4096, MILLISECOND = 1000000 };

struct control {
    json_object *app; // as it was before the action
    char *network_id;
    int64_t log_end;
    enum readiness readiness;
};

static void control_clear(void *state) {
    struct control *control = state;
    json_object_put(control->app);
    free(control->network_id);
}

static const char *action_of(const struct call *call) {
    return json_get_text(call->arguments, "action");
}

static void read_logs(struct call *call, json_object *arguments, inner_done *done) {
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_read_logs, call->app, arguments, done, call });
}

static void on_new_logs(void *owner, json_object *logs, const struct error *err) {
    struct call *call = owner;
    json_set_text(call->result, "logs", json_get_text_or(logs, "logs", ""));
    if (err)
        call_note(call, "The logs are not shown: %s.", err->text);
    rollback_if_unready(call, ((struct control *)call->state)->readiness);
}

static void advise(struct call *call, json_object *app, bool is_ready) {
    auto_free char *where = compose_where(app);
    if (json_get(call->arguments, "network"))
        call_note(call, "This lasts until the container is recreated. The lasting fix is in %s.",
                  where);
    if (is_ready || text_is(action_of(call), "stop"))
        return;
    call_note(
        call,
        "The app is not ready%s. Read `logs`, or call sandbox_diagnose. A wrong variable or limit "
        "can be changed only by the operator, in %s.",
        state_is_up(container_state(app)) ? " yet" : "", where);
}

static void on_settled(struct call *call, json_object *app, enum readiness readiness) {
    struct control *control = call->state;
    control->readiness = readiness;
    bool is_ready = readiness == READINESS_READY;
    json_object *result = call->result;
    json_set_text(result, "app", container_name(app));
    json_set_text(result, "state", state_name(container_state(app)));
    json_set_bool(result, "ready", is_ready);
    json_set(result, "exit_code", NULL);
    if (!state_is_up(container_state(app)))
        json_set_int(result, "exit_code", container_exit_code(app));
    json_set(result, "health",
             json_object_get(json_get(json_get(json_get(app, "State"), "Health"), "Status")));
    compose_describe(result, app);
    advise(call, app, is_ready);

    auto_json *arguments = json_new_object();
    json_set_text(arguments, "since", timestamp_format(control->log_end + MILLISECOND, true).text);
    json_set_int(arguments, "max_bytes", SHOWN_BYTES);
    read_logs(call, arguments, on_new_logs);
}

static void on_acted(void *owner, const struct error *err) {
    struct call *call = owner;
    if (!err) {
        ready_start(call, on_settled);
        return;
    }
    auto_masker masker = { 0 };
    masker_learn(&masker, ((struct control *)call->state)->app);
    auto_free char *said = mask_log(&masker, err->text);
    call_refuse(call, ERR_UNAVAILABLE, "the %s failed: %s", action_of(call), said);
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
    if (err && err->kind == ERR_DISCONNECTED)
        call_note(call, "The debugger went away as it sent the signal.");
    else if (call_failed(call, err))
        return;
    else if (!wire_number(reply->fields, TAG_HANDLED) &&
             !runs_under_supervisor(((struct control *)call->state)->app))
        call_note(call,
                  "The app's first process has no handler for this signal, so it has probably "
                  "ignored it. "
                  "If that is a wrapper, signal the server itself with `kill`, in the debugger.");
    on_acted(call, NULL);
}

static void on_debugger(void *owner, const struct error *err) {
    struct call *call = owner;
    auto_wire fields = { 0 };
    wire_put_number(&fields, TAG_SIGNAL, rules_signal(call->arguments));
    if (!call_failed(call, err))
        call_ask(call, WIRE_SIGNAL, &fields, SIGNAL_SECONDS, on_signalled);
}

static void on_engine_answer(void *owner, const struct docker_reply *reply,
                             const struct error *err) {
    waiters_wake(&((struct session *)owner)->control_waiters, err);
}

static void ask_engine(struct call *call) {
    const struct control *control = call->state;
    struct docker *docker = call->services.site->docker;
    struct session *session = call->session;
    if (session->control) {
        call_refuse(call, ERR_TOO_MANY,
                    "another start, stop or restart of this app is under way; wait for it to end");
        return;
    }
    waiters_join(&session->control_waiters, &call->step, on_acted, call);
    // The default bridge has no names.
    bool takes_alias = text_is(action_of(call), "connect") &&
                       !text_is(json_get_text(call->arguments, "network"), "bridge");
    if (control->network_id)
        docker_change_network(
            docker, &session->control, control->network_id, action_of(call), call->app_id,
            takes_alias ? json_get_text(call->app, "service") : NULL, on_engine_answer, session);
    else
        docker_control(docker, &session->control, call->app_id, action_of(call), on_engine_answer,
                       session);
}

static void on_last_line(void *owner, json_object *logs, const struct error *unused) {
    struct call *call = owner;
    const char *line = json_get_text_or(logs, "logs", "");
    auto_free char *time = xstrndup(line, strcspn(line, " "));
    timestamp_parse(time, &((struct control *)call->state)->log_end);
    bool is_signal = text_is(action_of(call), "signal");
    call_use_session(call, is_signal ? ROLE_DEBUGGER : ROLE_SANDBOX);
    if (is_signal)
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_debugger });
    else
        ask_engine(call);
}

static void on_allowed(struct call *call, const char *network_id) {
    ((struct control *)call->state)->network_id = xstrdup(network_id);
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", 1);
    json_set_bool(arguments, "timestamps", true);
    read_logs(call, arguments, on_last_line);
}

static void on_neighbours(struct call *call, json_object *neighbours) {
    network_check_start(call, neighbours, on_allowed);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    if (err)
        call_refuse(call, refused ? ERR_FORBIDDEN : ERR_UNAVAILABLE,
                    "it is not known whether this app may be controlled: %s", err->text);
    else if (blueprint->why_closed)
        call_refuse(call, ERR_FORBIDDEN, "%s", blueprint->why_closed);
    else if (json_get(call->arguments, "network"))
        neighbours_start(call, on_neighbours);
    else
        on_allowed(call, NULL);
}

static void on_app(struct call *call, json_object *app) {
    struct error err;
    if (rules_check_app(call->arguments, app, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    struct control *control = call_new_state(call, sizeof *control, control_clear);
    control->app = json_object_get(app);
    // Of the roles, only this one asks nothing of the app's state or network.
    gather_start(call->services.site, &call->step, app, ROLE_RESCUE, on_gathered, call);
}

static void inspect_app(struct call *call) {
    inspect_start(call, on_app);
}

static void control_run(struct call *call) {
    rollback_check(call, inspect_app);
}

#define OUTCOME_SHAPE                                                                  \
    COMPOSE_SHAPE                                                                      \
    "app state ready:boolean exit_code:integer? health? logs check{reachable:boolean " \
    "http_status:integer error hint}"

const struct tool tool_control_app = {
    .name = "sandbox_control_app",
    .title = "Control the app",
    .description = "Applies a fix: starts, stops or restarts the app, sends its first process a "
                   "signal (HUP reloads many "
                   "servers with no downtime), or connects it to a network that another of this "
                   "key's apps is on. It then waits "
                   "until the app is ready: `check` passes, else its health check does, else it "
                   "has stayed up for 2 s. It "
                   "returns the logs written since. A restart ends the app's jobs and empties its "
                   "tmpfs. It never recreates "
                   "the container, so variables and limits stay as they are.",
    .result = "`app`, `state`, `ready`, `exit_code` (null while it runs), `health`, `logs`, "
              "`compose`, and how the "
              "last `check` went. With `undo_on_failure`, `undone` lists what was undone, and "
              "`first` is the outcome before that.",
    .shape = OUTCOME_SHAPE " undone[] first{" OUTCOME_SHAPE " note}",
    .scope = SCOPE_OPERATE,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("action", ARGUMENT_TEXT, "What to do.",
                 .choices = WORDS("start", "stop", "restart", "signal", "connect", "disconnect"),
                 .required = true, .audited = AUDITED_AS_NAME),
        ARGUMENT("signal", ARGUMENT_TEXT, "For signal: such as HUP.", .audited = AUDITED_AS_NAME),
        ARGUMENT("network", ARGUMENT_TEXT, "For connect and disconnect: its name.",
                 .audited = AUDITED_AS_NAME),
        ARGUMENT("check", ARGUMENT_TEXT,
                 "A URL that must give a status under 400, or a host:port, as seen from the app.",
                 .audited = AUDITED_AS_NAME, .redact = mask_text),
        ARGUMENT("wait_seconds", ARGUMENT_NUMBER, "How long to wait until it is ready. Default 30.",
                 0, 600, .least_once_approved = 30),
        &argument_undo_on_failure, &argument_reason),
    .uses = RECORDING_USES,
    .check = rules_check_arguments,
    .run = control_run,
};
