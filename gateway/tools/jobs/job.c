#include "gateway/api/routes.h"
#include "gateway/apps/match.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/jobs/wait.h"
#include "gateway/tools/recording.h"
#include "gateway/tools/report.h"

enum { MAX_LISTED = 256 };

static void on_listed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_object *jobs = json_set_array(call->result, "jobs");
    wire_each (item, reply->fields, TAG_ITEM) {
        if (json_length(jobs) == MAX_LISTED)
            break;
        json_object *job = json_push_object(jobs);
        report_state(item, job);
        report_text(job, "command", item, TAG_COMMAND);
        report_text(job, "key", item, TAG_OWNER);
    }
    call_succeed(call);
}

static void act_on_job(struct call *call, const char *action, const char *job_id) {
    struct job_wait wait = { .seconds = json_get_number(call->arguments, "wait_seconds") };
    auto_wire fields = { 0 };
    struct error err;
    if (!text_is_hex(job_id, JOB_ID_LENGTH)) {
        job_id_explain_missing(call, job_id, &err);
        call_fail(call, &err);
        return;
    }
    if (text_is(action, "kill")) {
        wire_put_number(&fields, TAG_KILL, true);
        wait = (struct job_wait){ .until = UNTIL_ALL_GONE,
                                  .seconds = WIRE_KILL_GRACE_MS / 1000.0 + 3 };
    } else if (text_is(action, "input")) {
        wire_put_number(&fields, TAG_CLOSE_STDIN, json_get_bool(call->arguments, "close_stdin"));
        if (job_wait_add_stdin(call, &fields, &err) < 0) {
            call_fail(call, &err);
            return;
        }
    }
    memcpy(call->job_id, job_id, sizeof call->job_id);
    job_wait_start(call, WIRE_JOB, &fields, wait);
}

static int job_check(json_object *arguments, struct error *err) {
    const char *action = json_get_text(arguments, "action");
    bool has_input = json_object_get_string_len(json_get(arguments, "stdin")) > 0 ||
                     json_get_bool(arguments, "close_stdin");
    if (!text_is(action, "list") && !json_get(arguments, "job_id"))
        return error_set(err, ERR_INVALID,
                         "action \"%s\" needs a job_id; action \"list\" shows them", action);
    if (text_is(action, "input") != has_input)
        return error_set(err, ERR_INVALID,
                         "action \"input\", and no other, takes stdin or close_stdin");
    return 0;
}

static bool job_points_to(json_object *arguments, const struct app_entry *entry, enum role *role) {
    const char *job_id = json_get_text(arguments, "job_id"), *app_id = entry->id;
    // As for a job in the debugger, a key needs the operate scope to follow or stop a procedure.
    *role = ROLE_DEBUGGER;
    return procedure_is_named(job_id, entry->lineage) || job_id_find_role(job_id, app_id, role);
}

// While a procedure replaces its app's container, the app may have none.
static json_object *job_recall_app(const struct call *call) {
    return text_is(json_get_text(call->arguments, "action"), "list")
               ? NULL
               : procedure_find_app(call->services.procedures,
                                    json_get_text_or(call->arguments, "job_id", ""));
}

static bool job_is_passive(json_object *arguments) {
    return !text_is(json_get_text(arguments, "action"), "input");
}

static void on_ready(void *owner, const struct error *err) {
    struct call *call = owner;
    const char *action = json_get_text(call->arguments, "action");
    auto_wire none = { 0 };
    if (call_failed(call, err))
        return;
    if (text_is(action, "list"))
        call_ask(call, WIRE_JOBS, &none, 5, on_listed);
    else
        act_on_job(call, action, json_get_text(call->arguments, "job_id"));
}

static void job_run(struct call *call) {
    enum { STOPPING_SECONDS = 10 };
    const char *action = json_get_text(call->arguments, "action"),
               *job_id = json_get_text(call->arguments, "job_id");
    struct error err;
    if (!call->app &&
        !(text_is_hex(job_id, JOB_ID_LENGTH) && text_is_one_of(action, WORDS("output", "kill")))) {
        match_not_found(json_get_text(call->arguments, "app"), &err);
        call_fail(call, &err);
    } else if (call->app &&
               (text_is(action, "list") || !procedure_is_named(job_id, call->app->lineage))) {
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_ready });
    } else if (text_is(action, "output")) {
        procedure_follow(call, job_id, json_get_number(call->arguments, "wait_seconds"), false);
    } else if (text_is(action, "kill")) {
        procedure_follow(call, job_id, STOPPING_SECONDS, true);
    } else {
        call_refuse(call, ERR_INVALID, "job %s is no command, and takes no input", job_id);
    }
}

const struct tool tool_job = {
    .name = "sandbox_job",
    .title = "Follow or kill a command",
    .description =
        "Works with the jobs that other tools started. \"list\" "
        "shows them, newest first. "
        "\"output\" reads a job's output, and with wait_seconds waits for its end first. \"input\" "
        "writes to a background job's stdin. \"kill\" ends a job and every process that it "
        "started. Each stream keeps its first 128 KiB and its latest 896 KiB.",
    .result = "As for `sandbox_exec_command`; pass the offsets back to read on. For a procedure, "
              "as for the tool that began it. For `list`: "
              "`jobs`, each with its state, the start of its `command`, and the name of its `key`.",
    .shape = JOB_WAIT_SHAPE "jobs[]{" REPORT_SHAPE "command key} ...",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("action", ARGUMENT_TEXT, "What to do.",
                 .choices = WORDS("list", "output", "input", "kill"), .required = true,
                 .audited = AUDITED_AS_NAME),
        ARGUMENT("job_id", ARGUMENT_TEXT, .help = "For all but list. It needs no app.",
                 .audited = AUDITED_AS_NAME),
        ARGUMENT("stdout_offset", ARGUMENT_INTEGER,
                 "Byte to read stdout from. With neither offset, you get the head and the tail.", 0,
                 ARGUMENT_LARGEST),
        ARGUMENT("stderr_offset", ARGUMENT_INTEGER, "Byte to read stderr from.", 0,
                 ARGUMENT_LARGEST),
        ARGUMENT("wait_seconds", ARGUMENT_NUMBER,
                 "For the job's end. Default 0; under 60 over MCP.", 0, 86400),
        ARGUMENT("stdin", ARGUMENT_BYTES, "For input: what to write.", .most = API_MAX_BODY),
        &argument_stdin_encoding,
        ARGUMENT("close_stdin", ARGUMENT_SWITCH, .help = "For input: close stdin afterwards."),
        &argument_max_output, &argument_output_encoding, &argument_raw, &argument_rescue,
        &argument_in, &argument_reason),
    .knows_removed_apps = true,
    .points_to = job_points_to,
    .recall_app = job_recall_app,
    .is_passive = job_is_passive,
    .check = job_check,
    .masks = true,
    .uses = RECORDING_USES | USES_PROCEDURES,
    .run = job_run,
};
