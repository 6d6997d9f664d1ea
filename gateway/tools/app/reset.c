#include "base/timer.h"
#include "gateway/call/call.h"
#include "gateway/ledger/wind_up.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/recording.h"
#include "reconcile/gather.h"
#include "reconcile/image_search.h"
#include "reconcile/images.h"

static void on_fresh(void *owner, const struct error *err) {
    struct call *call = owner;
    bool is_down = err && err->kind == ERR_APP_NOT_RUNNING && call->session->role == ROLE_SANDBOX;
    if (!is_down && call_failed(call, err))
        return;
    if (is_down)
        call_note(call,
                  "The old sandbox and its files are gone. The fresh one starts with the app.");
    json_set_text(call->result, "app", call->app->name);
    json_set_text(call->result, "sandbox", sandbox_name(call->app_id, call->session->role).text);
    json_set_text(call->result, "state", is_down ? "stopped" : "running");
    call_succeed(call);
}

// Someone who asks this of the app itself expects a restart.
static int reset_check(json_object *arguments, struct error *err) {
    if (!text_is(json_get_text(arguments, argument_in.name), "app"))
        return 0;
    return error_set(
        err, ERR_INVALID,
        "only a sandbox or a debugger can be replaced; sandbox_control_app restarts the app");
}

// A broken sandbox is just what a reset is for, so it goes even if its changes cannot be saved.
static void on_wound_up(void *owner, const struct error *err) {
    struct call *call = owner;
    if (err)
        call_note(call,
                  "The old %s could not be asked for its last changes: %s. What its jobs wrote in "
                  "their last moments cannot be undone; sandbox_changes marks those changes.",
                  roles[call->session->role].noun, err->text);
    call_prepare_sandbox(call, (struct prepare_request){ GOAL_REPLACE, .done = on_fresh });
}

static void collect_first(struct call *call) {
    enum { ENDING_SECONDS = 5 };
    call_use_session(call, call_asked_role(call));
    wind_up_start(call->session, &call->step, ENDING_SECONDS, on_wound_up, call);
}

static void on_image(void *owner, const struct error *err) {
    struct call *call = owner;
    op_cancel(&call->timer);
    if (err)
        call_refuse(call, ERR_UNAVAILABLE, "the %s was kept, since no other could be made: %s",
                    roles[call_asked_role(call)].noun, err->text);
    else
        collect_first(call);
}

static void on_image_late(void *owner) {
    on_image(owner,
             &(struct error){ ERR_UNAVAILABLE,
                              "its image is still being pulled or built. Try again in a minute" });
}

// The image comes first, while the old sandbox goes on serving.
static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    if (err) {
        on_image(call, refused ? NULL : err); // the pass words a refusal, and removes nothing
        return;
    }
    image_ensure(call->services.site, &call->step, blueprint_image(blueprint), on_image, call);
    timer_start(&call->timer, PREPARE_USUAL_SECONDS, on_image_late, call);
}

static void on_app(struct call *call, json_object *app) {
    gather_start(call->services.site, &call->step, app, call_asked_role(call), on_gathered, call);
}

static void reset_run(struct call *call) {
    inspect_start(call, on_app);
}

const struct tool tool_reset = {
    .name = "sandbox_reset",
    .title = "Replace the sandbox",
    .description = "Replaces the app's sandbox with a fresh one, made with the current settings. "
                   "Its jobs and files are lost, other people's too. The app and its volumes are "
                   "not touched. Use it when the sandbox is broken, full or outdated.",
    .result = "`app`, `sandbox`, `state` (`running`, or `stopped` while the app is down).",
    .shape = "app sandbox state",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(&argument_app, &argument_rescue, &argument_in, &argument_reason,
                           &argument_approval_wait),
    .is_idempotent = true,
    .uses = RECORDING_USES,
    .check = reset_check,
    .run = reset_run,
};
