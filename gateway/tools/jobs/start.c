#include "gateway/tools/jobs/start.h"

#include <string.h>

#include "gateway/filter/guard.h"
#include "reconcile/app_user.h"

// A job's ID is random, but for one part that names the sandbox's run and one that checks the rest.
// So without any record, a job that was lost with its sandbox can be told from one that never was.
enum { RUN_PART = 4, RANDOM_PART = 12, CHECK_PART = 4 };
_Static_assert(RUN_PART + RANDOM_PART + CHECK_PART == JOB_ID_LENGTH, "the parts make an ID");

const struct argument argument_command = {
    "command",
    ARGUMENT_TEXT,
    .help = "The shell command, up to 1 MiB. It is run by bash -c, or sh -c if there is no bash.",
    .most = WIRE_MAX_COMMAND,
    .required = true,
    .audited = AUDITED_AS_SUBJECT
};
const struct argument argument_cwd = { "cwd", ARGUMENT_TEXT,
                                       .help = "Working directory. Default: /sandbox." };
const struct argument argument_env = { "env", ARGUMENT_LIST,
                                       .help = "Extra variables, each as NAME=value.",
                                       .most = 128000 };
const struct argument argument_user = {
    "user", ARGUMENT_TEXT,
    .help = "root, app (the app's own user, so that it can use the files you make), or uid[:gid]. "
            "Default: the sandbox's user, usually root."
};
const struct argument argument_max_memory = {
    "max_memory_mb", ARGUMENT_INTEGER,
    .help = "Limit on each process's data memory, in MiB; past it, allocations fail.", 1, 1 << 20
};
const struct argument argument_max_cpu = {
    "max_cpu_seconds", ARGUMENT_INTEGER,
    .help = "Limit on each process's CPU time; past it, the process is killed.", 1, 1 << 24
};

static bool asks_for_app_user(json_object *arguments) {
    return text_is_any_case(json_get_text(arguments, "user"), "app");
}

int start_check(json_object *arguments, struct error *err) {
    size_t position = 0;
    json_each (variable, json_get(arguments, "env")) {
        const char *text = json_as_text(variable);
        position++;
        // The item is not quoted, since it may be a secret that lost its name.
        if (!strchr(text, '=') || *text == '=')
            return error_set(err, ERR_INVALID, "item %zu of env must look like NAME=value",
                             position);
    }
    struct account account;
    const char *user = json_get_text(arguments, "user");
    if (user && !asks_for_app_user(arguments) && account_parse(user, &account, err) < 0)
        return error_wrap(err, "user");
    return guard_check(json_get_text(arguments, "command"), err);
}

static void on_app_user(void *owner, struct account account, bool is_guess,
                        const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    struct session *session = call->session;
    session->app_account = account;
    session->has_app_account = true;
    call->tool->run(call);
    session->has_app_account = !is_guess;
}

bool start_awaits_user(struct call *call) {
    if (!asks_for_app_user(call->arguments) || call->session->has_app_account)
        return false;
    app_user_start(call->services.site->docker, &call->step, call->app_id,
                   call->session->blueprint->app_user, on_app_user, call);
    return true;
}

static struct account account_for(const struct call *call) {
    if (asks_for_app_user(call->arguments))
        return call->session->app_account;
    struct account account = call->session->account;
    struct error checked_before;
    if (json_get(call->arguments, "user"))
        account_parse(json_get_text(call->arguments, "user"), &account, &checked_before);
    return account;
}

static struct digest check_of(const struct call *call, const char *job_id) {
    auto_free char *text =
        xformat("%s %d %.*s", call->app_id, call->session->role, RUN_PART + RANDOM_PART, job_id);
    return crypto_sha256(text, strlen(text));
}

void start_claim_job(struct call *call, struct wire_out *fields) {
    memcpy(call->job_id, call->session->run, RUN_PART);
    crypto_random_hex(call->job_id + RUN_PART, RANDOM_PART + 1);
    memcpy(call->job_id + RUN_PART + RANDOM_PART, check_of(call, call->job_id).hex, CHECK_PART);
    call->owns_job = true;
    wire_put_text(fields, TAG_OWNER, call->caller->key->name);
}

void start_explain_missing_job(const struct call *call, const char *job_id, struct error *err) {
    bool was_ours = text_is_hex(job_id, JOB_ID_LENGTH) &&
                    text_starts(check_of(call, job_id).hex, job_id + RUN_PART + RANDOM_PART);
    if (was_ours && strncmp(job_id, call->session->run, RUN_PART) != 0)
        error_format(err, ERR_SANDBOX_RESTARTED,
                     "job %s was lost when its sandbox stopped, and is not run again. Check what "
                     "it had done before you repeat it",
                     job_id);
    else if (was_ours)
        error_format(err, ERR_NOT_FOUND,
                     "job %s is no longer kept; a sandbox keeps its last 64 finished jobs", job_id);
    else
        error_format(err, ERR_NOT_FOUND,
                     "this sandbox has no job '%.40s'. Check `app` and `rescue`; action \"list\" "
                     "shows the jobs",
                     job_id);
}

double start_time_limit(const struct call *call) {
    return json_get(call->arguments, "timeout_seconds")
               ? json_get_number(call->arguments, "timeout_seconds")
               : call->session->blueprint->spec.timeout;
}

static int write_user(const struct session *session, struct account account,
                      struct wire_out *fields, struct error *err) {
    if (account.uid == session->account.uid && account.gid == session->account.gid)
        return 0;
    if (session->account.uid != 0)
        return error_set(err, ERR_INVALID,
                         "the label %s makes this sandbox run as %u:%u, and it cannot change user; "
                         "leave `user` out",
                         session->blueprint->spec.locked ? "sandbox.profile=locked"
                                                         : "sandbox.user",
                         session->account.uid, session->account.gid);
    wire_put_number(fields, TAG_UID, account.uid);
    wire_put_number(fields, TAG_GID, account.gid);
    return 0;
}

int start_write(struct call *call, double time_limit, struct wire_out *fields, struct error *err) {
    json_object *arguments = call->arguments;
    if (write_user(call->session, account_for(call), fields, err) < 0)
        return -1;
    start_claim_job(call, fields);
    wire_put_text(fields, TAG_COMMAND, json_get_text(arguments, "command"));
    wire_put_text(fields, TAG_CWD, json_get_text(arguments, "cwd"));
    json_each (variable, json_get(arguments, "env"))
        wire_put_text(fields, TAG_ENV, json_as_text(variable));
    wire_put_number(fields, TAG_TIMEOUT_MS, (int64_t)(time_limit * 1000));
    wire_put_number(fields, TAG_MAX_MEMORY, json_get_int(arguments, "max_memory_mb") << 20);
    wire_put_number(fields, TAG_MAX_CPU, json_get_int(arguments, "max_cpu_seconds"));
    return 0;
}
