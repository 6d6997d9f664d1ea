#include "gateway/call/call.h"

static void on_fresh(void *owner, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_set_text(call->result, "app", json_get_text(call->app, "app"));
    json_set_text(call->result, "sandbox", sandbox_name(call->app_id, call->session->role).text);
    json_set_text(call->result, "state", "running");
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

static void reset_run(struct call *call) {
    call_prepare_sandbox(call, (struct prepare_request){ GOAL_REPLACE, .done = on_fresh });
}

const struct tool tool_reset = {
    .name = "sandbox_reset",
    .title = "Replace the sandbox",
    .description =
        "Replaces the app's sandbox with a fresh one, made with the current settings. Every job in "
        "it is killed, and its files and installed packages are lost, other people's too. The app "
        "and its volumes are not touched. Use it when the sandbox is broken, full or outdated.",
    .result = "`app`, `sandbox`, `state`.",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(&argument_app, &argument_rescue, &argument_in, &argument_reason),
    .is_idempotent = true,
    .uses = USES_SANDBOX,
    .check = reset_check,
    .run = reset_run,
};
