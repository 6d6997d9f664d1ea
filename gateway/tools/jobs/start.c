#include "gateway/tools/jobs/start.h"

#include <string.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "common/wire/frame.h"
#include "gateway/filter/guard.h"

#include "gateway/tools/identify.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/recording.h"
#include "reconcile/plan/capability.h"

// What `docker exec` would give a command in an app. Pure.

static bool forbids_new_privileges(json_object *host) {
    json_each (option, json_get(host, "SecurityOpt"))
        if (text_starts(json_as_text(option), "no-new-privileges") &&
            !text_ends(json_as_text(option), "false"))
            return true;
    return false;
}

// A later one replaces an earlier one of the same name.
static void write_variables(json_object *config, struct wire_out *fields) {
    auto_free char *hostname = xformat("HOSTNAME=%s", json_get_text_or(config, "Hostname", ""));
    wire_put_text(fields, TAG_ENV,
                  "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    wire_put_text(fields, TAG_ENV, hostname);
    json_each (variable, json_get(config, "Env"))
        if (json_as_text(variable) && strchr(json_as_text(variable), '='))
            wire_put_text(fields, TAG_ENV, json_as_text(variable));
}

// Writes those fields of WIRE_START for an inspected app. `user` and `cwd` may be NULL.
static void in_app_write(json_object *app, const char *user, const char *cwd,
                         struct wire_out *fields) {
    json_object *config = json_get(app, "Config"), *host = json_get(app, "HostConfig");
    auto_free char *directory = path_clean("/", json_get_text_or(config, "WorkingDir", ""));
    auto_free char *chosen = path_clean(directory, cwd ? cwd : ".");
    wire_put_number(fields, TAG_IN_APP, true);
    wire_put_text(fields, TAG_CWD, path_is_from_home(cwd) ? cwd : chosen);
    wire_put_text(fields, TAG_USER, user ? user : json_get_text_or(config, "User", ""));
    json_each (group, json_get(host, "GroupAdd"))
        wire_put_text(fields, TAG_GROUP, json_as_text(group));
    wire_put_number(fields, TAG_CAPABILITIES, (int64_t)capabilities_of(app));
    wire_put_number(fields, TAG_NO_NEW_PRIVILEGES, forbids_new_privileges(host));
    write_variables(config, fields);
}

enum { LONGEST_DEBUGGER_SHELL = 3600, LONGEST_LISTED = 1000 };

const struct argument argument_command = { "command",
                                           ARGUMENT_TEXT,
                                           .help = "For bash -c, or else sh -c.",
                                           .most = WIRE_MAX_COMMAND,
                                           .required = true,
                                           .audited = AUDITED_AS_SUBJECT,
                                           .redact = arguments_show_command };
const struct argument argument_cwd = { "cwd", ARGUMENT_TEXT,
                                       .help = "Default: /sandbox, or in the app its own." };
const struct argument argument_env = { "env", ARGUMENT_LIST,
                                       .help = "Extra variables, each as NAME=value.",
                                       .most = 128000 };
const struct argument argument_user = { "user", ARGUMENT_TEXT,
                                        .help =
                                            "root, app (its server's user), uid[:gid], or in the "
                                            "app a name. Default: root, or in the app its own." };
const struct argument argument_max_memory = { "max_memory_mb", ARGUMENT_INTEGER,
                                              .help = "Limit on each process's data memory.", 1,
                                              1 << 20 };
const struct argument argument_max_cpu = { "max_cpu_seconds", ARGUMENT_INTEGER,
                                           .help = "Limit on each process's CPU time.", 1,
                                           1 << 24 };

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
    bool takes_names = text_is(json_get_text(arguments, argument_in.name), "app");
    if (user && !takes_names && !asks_for_app_user(arguments) &&
        account_parse(user, &account, err) < 0)
        return error_wrap(err, "user");
    return guard_check(json_get_text(arguments, "command"), err);
}

static void on_app_user(void *owner, const struct app_user *user, const struct error *err) {
    struct call *call = owner;
    if (!call_failed(call, err))
        call->tool->run(call);
}

bool start_awaits_user(struct call *call) {
    if (!asks_for_app_user(call->arguments) || identify_kept(call))
        return false;
    identify_server(call, &call->step, on_app_user, call);
    return true;
}

static struct account account_for(const struct call *call) {
    if (asks_for_app_user(call->arguments))
        return call->session->app_user.account;
    struct account account = call->session->account;
    struct error checked_before;
    if (json_get(call->arguments, "user"))
        account_parse(json_get_text(call->arguments, "user"), &account, &checked_before);
    return account;
}

double start_time_limit(const struct call *call, bool is_in_background) {
    double usual = call->session->blueprint->spec.timeout;
    double limit = json_get(call->arguments, "timeout_seconds")
                       ? json_get_number(call->arguments, "timeout_seconds")
                   : is_in_background ? 0
                                      : usual;
    // A tracer can hold the app frozen, so a command that may be one always ends.
    if (limit > 0 || !roles[call->session->role].joins_processes || call_is_in_app(call))
        return limit;
    return is_in_background ? usual : LONGEST_DEBUGGER_SHELL;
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

static void write_app_groups(const struct session *session, struct wire_out *fields) {
    for (size_t i = 0; i < session->app_user.group_count; i++)
        wire_put_text(fields, TAG_GROUP, units_format_count(session->app_user.groups[i]).text);
}

// The runner reads the app's own files, which is as `docker exec` does it.
static void write_for_app(const struct call *call, struct wire_out *fields) {
    const struct session *session = call->session;
    bool is_apps = asks_for_app_user(call->arguments);
    auto_free char *user = !is_apps ? xstrdup(json_get_text(call->arguments, "user"))
                           : session->app_user.has_dropped_root
                               ? account_format(session->app_user.account)
                               : NULL;
    in_app_write(session->blueprint->app, user, json_get_text(call->arguments, "cwd"), fields);
    if (is_apps && user)
        write_app_groups(session, fields);
}

const char *start_place(enum role role, bool is_in_app) {
    return is_in_app               ? "app"
           : role == ROLE_DEBUGGER ? "debugger"
           : role == ROLE_RESCUE   ? "rescue"
                                   : "sandbox";
}

static void keep_job(struct call *call, const char *command, struct wire_view record) {
    auto_free char *change = record.data ? wire_text(record, TAG_CHANGE) : NULL;
    call->job = job_add(call->services.jobs,
                        &(struct job_start){ call->job_id, call->id, call->tool->name, command,
                                             start_place(call->session->role, call_is_in_app(call)),
                                             change, call->caller, call->app, call->session,
                                             call->stream, json_get_bool(call->arguments, "tty") });
}

int start_write(struct call *call, double time_limit, struct wire_out *fields, struct error *err) {
    json_object *arguments = call->arguments;
    wire_put_text(fields, TAG_CWD, call_is_in_app(call) ? NULL : json_get_text(arguments, "cwd"));
    if (call_is_in_app(call))
        write_for_app(call, fields);
    else if (write_user(call->session, account_for(call), fields, err) < 0)
        return -1;
    else if (asks_for_app_user(arguments))
        write_app_groups(call->session, fields);
    if (recording_ask(call, WIRE_START, fields, err) < 0)
        return -1;
    job_id_claim(call, fields);
    wire_put_text(fields, TAG_COMMAND, json_get_text(arguments, "command"));
    auto_free char *listed = arguments_show_command(json_get_text(arguments, "command"));
    keep_job(call, listed, wire_get(wire_written(fields), TAG_RECORD));
    wire_put(fields, TAG_TEXT, listed, strnlen(listed, LONGEST_LISTED));
    json_each (variable, json_get(arguments, "env"))
        wire_put_text(fields, TAG_ENV, json_as_text(variable));
    wire_put_number(fields, TAG_TIMEOUT_MS, (int64_t)(time_limit * 1000));
    wire_put_number(fields, TAG_MAX_MEMORY, json_get_int(arguments, "max_memory_mb") << 20);
    wire_put_number(fields, TAG_MAX_CPU, json_get_int(arguments, "max_cpu_seconds"));
    return 0;
}
