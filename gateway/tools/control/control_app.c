#include "gateway/filter/mask.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/control/ready.h"
#include "gateway/tools/control/rollback.h"
#include "gateway/tools/control/rules.h"
#include "gateway/tools/control/steps.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/recording.h"

static int control_check(json_object *arguments, struct error *err) {
    return rules_check_arguments(arguments, err) < 0 ? -1
                                                     : rollback_check_arguments(arguments, err);
}

static void end_preview(struct call *call, const char *diff) {
    json_set_text(call->result, "diff", diff);
    call_succeed(call);
}

// A restart may be just what frees a full disk, so only a rollback insists on being stored.
static void control_run(struct call *call) {
    if (call->is_preview)
        rollback_foresee(call, end_preview);
    else
        procedure_start(call, &(struct procedure_request){
                                  .may_go_unstored =
                                      !json_get(call->arguments, argument_undo_on_failure.name) });
}

const struct tool tool_control_app = {
    .name = "sandbox_control_app",
    .title = "Control the app",
    .description =
        "Applies a fix: starts, stops or restarts the app, sends its first process a "
        "signal (HUP reloads many "
        "servers with no downtime), or connects it to a network that another of this "
        "key's apps is on. It then waits "
        "until the app is ready: `check` passes, else its health check does, else it "
        "has stayed up for 10 s. `ready` is null if that cannot be told. It "
        "returns the logs written since. A restart ends the app's jobs and empties its tmpfs.",
    .result = "`app`, `state`, [`ready` and `ready_by`](inside.md#when-an-app-is-ready), "
              "`exit_code` (null while it runs), `health`, `logs`, "
              "`compose`, and how the "
              "last `check` went. With `undo_on_failure`, `undone` lists what was undone, and "
              "`first` is the outcome before that, with the `error` of a start that failed. A call "
              "that outlasts its wait gives `running`, `steps` and a `job_id` for `sandbox_job`.",
    .shape = PROCEDURE_SHAPE READY_SHAPE " undone[] first{" READY_SHAPE " note}",
    .scope = SCOPE_OPERATE,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("action", ARGUMENT_TEXT, "What to do.",
                 .choices = WORDS("start", "stop", "restart", "signal", "connect", "disconnect"),
                 .required = true, .audited = AUDITED_AS_NAME),
        ARGUMENT("signal", ARGUMENT_TEXT, "For signal: such as HUP.", .audited = AUDITED_AS_NAME),
        ARGUMENT("network", ARGUMENT_TEXT, "For connect and disconnect: its name.",
                 .audited = AUDITED_AS_NAME),
        &argument_check, &argument_ready_wait, &argument_undo_on_failure, &argument_reason),
    .uses = RECORDING_USES | USES_APPS | USES_PROCEDURES | USES_HISTORY,
    .has_preview = true,
    .masks = true,
    .check = control_check,
    .run = control_run,
    .proceed = steps_proceed,
};
