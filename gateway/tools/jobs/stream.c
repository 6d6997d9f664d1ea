// A command with live input and output.
#include "gateway/api/routes.h"
#include "gateway/tools/jobs/attached_job.h"
#include "gateway/tools/jobs/start.h"
#include "gateway/tools/recording.h"

static void stream_run(struct call *call) {
    if (start_awaits_user(call))
        return;
    json_object *arguments = call->arguments;
    bool is_terminal = json_get_bool(arguments, "tty");
    auto_wire fields = { 0 };
    struct error err;
    if (start_write(call, start_time_limit(call, false), &fields, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    wire_put_number(&fields, TAG_TERMINAL, is_terminal);
    wire_put_number(&fields, TAG_CLOSE_STDIN, !is_terminal && !json_get_bool(arguments, "stdin"));
    attached_job_write_size(&fields, arguments);
    attached_job_start(call, WIRE_START, &fields);
}

const struct tool tool_stream = {
    .name = "stream",
    .route = ROUTE_STREAM,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_command, &argument_cwd, &argument_env, &argument_user,
        ARGUMENT("stdin", ARGUMENT_SWITCH, .help = "Keep stdin open."),
        ARGUMENT("tty", ARGUMENT_SWITCH, .help = "Run on a terminal."),
        ARGUMENT("rows", ARGUMENT_INTEGER, "Of the terminal.", 0, UINT16_MAX),
        ARGUMENT("columns", ARGUMENT_INTEGER, "Of the terminal.", 0, UINT16_MAX),
        ARGUMENT("timeout_seconds", ARGUMENT_NUMBER, "Time limit; 0 for none.", 0, 2592000),
        &argument_max_memory, &argument_max_cpu, &argument_rescue, &argument_in, &argument_reason,
        &argument_irreversible),
    .check = start_check,
    .uses = RECORDING_USES | USES_ACTIVITY,
    .needs_sandbox = true,
    .run = stream_run,
};
