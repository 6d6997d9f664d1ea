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
    .arguments = ARGUMENTS(&argument_app, &argument_rescue),
    .is_idempotent = true,
    .uses = USES_SANDBOX,
    .run = reset_run,
};
