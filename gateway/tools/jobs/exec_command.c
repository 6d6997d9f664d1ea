#include "gateway/api/routes.h"
#include "gateway/tools/jobs/start.h"
#include "gateway/tools/jobs/wait.h"
#include "gateway/tools/recording.h"

static void exec_run(struct call *call) {
    if (start_awaits_user(call))
        return;
    json_object *arguments = call->arguments;
    bool in_background = json_get_bool(arguments, "background");
    struct job_wait wait = {
        .seconds = in_background ? 0
                   : json_get(arguments, "wait_seconds")
                       ? json_get_number(arguments, "wait_seconds")
                       : JOB_WAIT_FOREVER,
        .time_limit = start_time_limit(call, in_background),
    };
    auto_wire fields = { 0 };
    struct error err;
    wire_put_number(&fields, TAG_CLOSE_STDIN, !in_background);
    if (job_wait_add_stdin(call, &fields, &err) < 0 ||
        start_write(call, wait.time_limit, &fields, &err) < 0)
        call_fail(call, &err);
    else
        job_wait_start(call, WIRE_START, &fields, wait);
}

const struct tool tool_exec_command = {
    .name = "sandbox_exec_command",
    .title = "Run a command",
    .description =
        "Runs a shell command in the app's sandbox: a toolbox container with the app's "
        "localhost, DNS names and volumes, but not its image files, processes or variables. It has "
        "bash, curl, dig, jq, git, sqlite3, node, python3 and more. With an operate key, in: "
        "\"app\" is as docker exec, with the app's own "
        "programs, user and "
        "variables: for psql, or nginx -t. in: \"debugger\" has the toolbox among the app's "
        "processes, for "
        "strace or lsof -p $APP_PID; the app's files are under $APP_ROOT. A tracer slows the app. "
        "Each call is a new shell. If the result says running: true, continue with sandbox_job.",
    .result = "`job_id`, `running`, `exit_code` (128 + the signal's number if one killed it; null "
              "while it runs), `signal`, `timed_out`, `oom_killed`, `duration_ms`, `stdout`, "
              "`stderr`, `truncated`, `stdout_offset` and `stderr_offset` (where new output will "
              "begin), `has_children` if it left processes running, and `disk_full` if it was "
              "[killed to save the disk](inside.md#the-disk). [`change`](changes.md) is what it "
              "did to the app's files, and `unrecorded` says why that is not known.",
    .shape = JOB_RESULT_SHAPE,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_command, &argument_in, &argument_reason, &argument_cwd,
        &argument_env, &argument_user,
        ARGUMENT("stdin", ARGUMENT_BYTES, "Stdin is then closed, unless in the background.",
                 .most = API_MAX_BODY),
        &argument_stdin_encoding,
        ARGUMENT("timeout_seconds", ARGUMENT_NUMBER,
                 "Then it is killed. Default: the app's, usually 300; none in the background.",
                 0.001, 2592000),
        ARGUMENT("wait_seconds", ARGUMENT_NUMBER,
                 "Then it returns running: true. Default: 50 over MCP, else no limit.", 0, 86400,
                 .takes_default_wait = true, .least_once_approved = 20),
        ARGUMENT("background", ARGUMENT_SWITCH,
                 .help = "Return at once, with stdin open and no default time limit. For servers."),
        &argument_max_output, &argument_output_encoding, &argument_raw, &argument_max_memory,
        &argument_max_cpu, &argument_rescue, &argument_irreversible),
    .masks = true,
    .is_open_world = true,
    .check = start_check,
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .run = exec_run,
};
