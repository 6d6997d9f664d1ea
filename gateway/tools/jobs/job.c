#include "gateway/api/routes.h"

#include "gateway/procedures/procedures.h"
#include "gateway/sandbox/attach.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/jobs/job_list.h"
#include "gateway/tools/jobs/wait.h"

static const struct argument argument_job_id = { "job_id", ARGUMENT_TEXT,
                                                 .help = "For all but list. It needs no app.",
                                                 .audited = AUDITED_AS_NAME };

static bool has_action(const struct call *call, const char *action) {
    return text_is(json_get_text(call->arguments, "action"), action);
}

static const char *asked_id(const struct call *call) {
    return json_get_text(call->arguments, argument_job_id.name);
}

// `kept` may be NULL.
static void ask_runner(struct call *call, json_object *kept) {
    struct job_wait wait = { json_get_bool(call->arguments, "follow") ? UNTIL_NEWS : UNTIL_END,
                             json_get_number(call->arguments, "wait_seconds") };
    auto_wire fields = { 0 };
    struct error err;
    if (has_action(call, "kill")) {
        wire_put_number(&fields, TAG_KILL, true);
        wait = (struct job_wait){ UNTIL_ALL_GONE, WIRE_KILL_GRACE_MS / 1000.0 + 3 };
    } else if (has_action(call, "input")) {
        wire_put_number(&fields, TAG_CLOSE_STDIN, json_get_bool(call->arguments, "close_stdin"));
        if (job_wait_add_stdin(call, &fields, &err) < 0) {
            call_fail(call, &err);
            return;
        }
    }
    wait.kept = kept;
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
    struct error missing;
    if (call_failed(call, err))
        return;
    if (*call->job_id) {
        ask_runner(call, NULL);
        return;
    }
    job_id_explain_missing(call, asked_id(call), &missing);
    call_fail(call, &missing);
}

static void follow_procedure(struct call *call) {
    enum { STOPPING_SECONDS = 10 };
    if (has_action(call, "output"))
        procedure_follow(call, asked_id(call), json_get_number(call->arguments, "wait_seconds"),
                         false);
    else if (has_action(call, "kill"))
        procedure_follow(call, asked_id(call), STOPPING_SECONDS, true);
    else
        call_refuse(call, ERR_INVALID, "job %s is no command, and takes no input", asked_id(call));
}

// It may be a copy, a forward, or another gateway's.
static void seek_unkept(struct call *call) {
    struct error err;
    if (call->app) {
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_ready });
    } else if (*call->job_id && !has_action(call, "input")) {
        follow_procedure(call);
    } else {
        procedure_explain_absence(call->arguments, &err);
        call_fail(call, &err);
    }
}

static void recall(struct call *call, const struct kept_job *job) {
    if (has_action(call, "input"))
        call_refuse(call, ERR_INVALID, "job %s has ended, and takes no more input", job->id);
    else
        job_result_recall(call, job);
}

static void on_attached(void *owner, const struct error *err) {
    struct call *call = owner;
    struct kept_job job = kept_job_of(*(json_object **)call->state);
    if (!err && text_is(job.run, call->session->run)) {
        ask_runner(call, job.row);
    } else if (err && err->kind != ERR_APP_NOT_RUNNING && !job.is_over) {
        call_fail(call, err);
    } else {
        // The follower is about to find the same.
        if (!job.state)
            json_set_bool(job.state = json_set_object(job.row, "state"), "lost", true);
        recall(call, &job);
    }
}

// Its app may have been renamed, recreated or removed since.
static bool may_see(const struct call *call, const struct kept_job *job) {
    json_object *now = local_apps_find(call->services.local_apps, job->app.lineage);
    bool is_named = call->app && json_get(call->arguments, argument_app.name);
    return (!is_named || text_is(call->app->lineage, job->app.lineage)) &&
           key_reaches(call->caller->key, now ? entry_of(now).name : job->app.name);
}

static void drop_row(void *state) {
    json_drop(state);
}

static void on_kept(void *owner, json_object *rows, const struct error *unread) {
    struct call *call = owner;
    struct kept_job job = kept_job_of(json_at(rows, 0));
    bool is_there = job.row && text_is(call->app_id, job.app.id);
    struct error err;
    *(json_object **)call_new_state(call, sizeof(json_object *), drop_row) =
        json_object_get(job.row);
    if (!job.row || !may_see(call, &job) || !(is_there || job.state)) {
        seek_unkept(call);
    } else if (tool_check_scope(job_list_scope(job.role), call->caller->key->scope, &err) < 0) {
        call_fail(call, &err);
    } else if (!is_there || (job.is_over && kept_is_whole(job.report))) {
        recall(call, &job);
    } else {
        call_use_session(call, job.role);
        if (session_is_ready(call->session))
            on_attached(call, NULL);
        else
            attach_start(call->session, &call->step, on_attached, call);
    }
}

static void job_run(struct call *call) {
    if (has_action(call, "list")) {
        job_list_start(call);
    } else if (!text_is_hex(asked_id(call), JOB_ID_LENGTH)) {
        seek_unkept(call);
    } else if (call->app && procedure_is_named(asked_id(call), call->app->lineage)) {
        follow_procedure(call);
    } else {
        memcpy(call->job_id, asked_id(call), sizeof call->job_id);
        kept_find(call->services.jobs, &call->step, call->job_id, on_kept, call);
    }
}

const struct tool tool_job = {
    .name = "sandbox_job",
    .title = "Follow or kill a command",
    .description = "Works with other tools' jobs. \"list\" shows those of all "
                   "places, newest first. \"output\" reads a job's output, and with wait_seconds "
                   "waits for its end first. \"input\" writes to a background job's stdin. "
                   "\"kill\" ends a job and all that it started.",
    .result = "As for `sandbox_exec_command`; pass the offsets back to read on. For a procedure, "
              "as for the tool that began it. For `list`: `jobs`, each with its state, `app`, "
              "`time`, the name of its `key`, and its `command` and where that ran, as `in`; or a "
              "procedure's `tool` and `action`. One that is `lost` has gone with its sandbox. "
              "[Jobs](inside.md#jobs) says what is kept.",
    .shape = JOB_RESULT_SHAPE JOB_LIST_SHAPE "...",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("action", ARGUMENT_TEXT, "What to do.",
                 .choices = WORDS("list", "output", "input", "kill"), .required = true,
                 .audited = AUDITED_AS_NAME),
        &argument_job_id,
        ARGUMENT("stdout_offset", ARGUMENT_INTEGER,
                 "Byte to read stdout from. With neither offset, you get the head and the tail.", 0,
                 ARGUMENT_LARGEST),
        ARGUMENT("stderr_offset", ARGUMENT_INTEGER, "Byte to read stderr from.", 0,
                 ARGUMENT_LARGEST),
        ARGUMENT("wait_seconds", ARGUMENT_NUMBER,
                 "For the job's end. Default 0; under 60 over MCP.", 0, 86400),
        ARGUMENT("follow", ARGUMENT_SWITCH, .help = "Wait only for new output."),
        ARGUMENT("stdin", ARGUMENT_BYTES, "For input: what to write.", .most = API_MAX_BODY),
        &argument_stdin_encoding,
        ARGUMENT("close_stdin", ARGUMENT_SWITCH, .help = "For input: close stdin afterwards."),
        &argument_max_output, &argument_output_encoding, &argument_raw, &argument_rescue,
        &argument_in, &argument_reason),
    .covers_all_apps = true,
    .knows_removed_apps = true,
    .pointer = &argument_job_id,
    .points_to = job_points_to,
    .recall_app = job_recall_app,
    .is_passive = job_is_passive,
    .check = job_check,
    .masks = true,
    .uses = RECORDING_USES | USES_APPS | USES_PROCEDURES,
    .run = job_run,
};
