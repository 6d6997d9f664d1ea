#include "gateway/api/errors.h"

#include "base/metrics.h"
#include "base/text.h"
#include "gateway/api/advice.h"

const struct code errors_table[] = {
    { ERR_INVALID, 400, "invalid_argument", "An argument is missing or wrong" },
    { ERR_AMBIGUOUS_APP, 400, "ambiguous_app", "Several apps match; the message lists them" },
    { ERR_UNAUTHORIZED, 401, "unauthorized", "The key is missing, wrong, expired or revoked" },
    { ERR_FORBIDDEN, 403, "forbidden",
      "The key, the path or the operator's settings do not allow it" },
    { ERR_DENIED, 403, "denied",
      "A person denied or stopped the call, or nobody approved it in time" },
    { ERR_APP_NOT_FOUND, 404, "app_not_found", "No such app, as far as this key can see" },
    { ERR_NOT_FOUND, 404, "not_found", "No such file, job, tool or route" },
    { ERR_APP_NOT_RUNNING, 409, "app_not_running",
      "The tool needs a sandbox, and the app is down" },
    { ERR_SANDBOX_RESTARTED, 409, "sandbox_restarted",
      "The job was lost with its sandbox, and is not run again" },
    { ERR_CHANGED_SINCE, 409, "conflict",
      "Things have changed since the change, or since the request for approval; nothing was "
      "touched" },
    { ERR_NOT_UNDOABLE, 409, "not_undoable",
      "A write was refused, since it could not be recorded and so not undone" },
    { ERR_TOO_LARGE, 413, "too_large", "Past a limit on size" },
    { ERR_BLOCKED, 422, "blocked_command", "The guard rail refused the command" },
    { ERR_TOO_MANY, 429, "too_many_requests", "Past a limit on calls, jobs or connections" },
    { ERR_UNAVAILABLE, 503, "unavailable",
      "The Engine, the sandbox, a peer or the audit log is not working" },
    { 0 },
};

static struct metric refusals = {
    .name = "sidebox_refusals_total",
    .help = "Requests that were answered with an error, by its code.",
    .labels = { "code" },
};

const struct code *errors_code(const struct error *err) {
    const struct code *code = errors_table;
    while (code->kind != err->kind && code->kind != ERR_UNAVAILABLE)
        code++;
    return code;
}

json_object *errors_describe(const struct error *err) {
    metric_add(&refusals, errors_code(err)->name, NULL, 1);
    json_object *body = json_new_object(), *error = json_set_object(body, "error");
    json_set_text(error, "code", errors_code(err)->name);
    auto_free char *message = advice_message(err, AUDIENCE_MODEL);
    json_set_text(error, "message", message);
    json_set_shared(error, "conflicts", err->conflicts);
    if (err->advice) {
        json_object *advice = json_set_object(body, "advice");
        json_set_text(advice, "id", advice_id(err->advice));
        json_set_text(advice, "cause", err->text);
    }
    return body;
}

void errors_respond(struct http_request *request, const struct error *err) {
    auto_json *body = errors_describe(err);
    if (err->kind == ERR_UNAUTHORIZED)
        http_add_header(request, "WWW-Authenticate",
                        "Bearer realm=\"sidebox\", error=\"invalid_token\"");
    http_respond_json(request, errors_code(err)->status, body);
}

void errors_read(json_object *body, int status, struct error *err) {
    json_object *error = json_get(body, "error"), *advice = json_get(body, "advice");
    const struct code *code = errors_table;
    while (code->name && !text_is(json_get_text(error, "code"), code->name))
        code++;
    if (!code->name) {
        error_format(err, ERR_UNAVAILABLE,
                     "the answer (HTTP %d) is not a sidebox gateway's; check the URL", status);
        return;
    }
    enum advice known = advice_from_id(json_get_text(advice, "id"));
    error_format(err, code->kind, "%s",
                 known ? json_get_text_or(advice, "cause", "")
                       : json_get_text_or(error, "message", ""));
    err->advice = known;
    err->conflicts = json_get(error, "conflicts");
}

int problem_as_error(const struct problem *problem, struct error *err) {
    static const enum error_kind kinds[] = {
        [PROBLEM_FAILED] = ERR_UNAVAILABLE,        [PROBLEM_INVALID] = ERR_INVALID,
        [PROBLEM_NOT_FOUND] = ERR_NOT_FOUND,       [PROBLEM_FORBIDDEN] = ERR_FORBIDDEN,
        [PROBLEM_TOO_LARGE] = ERR_TOO_LARGE,       [PROBLEM_TOO_MANY] = ERR_TOO_MANY,
        [PROBLEM_CONFLICT] = ERR_CHANGED_SINCE,    [PROBLEM_TIMED_OUT] = ERR_UNAVAILABLE,
        [PROBLEM_NOT_UNDOABLE] = ERR_NOT_UNDOABLE,
    };
    static const enum advice advice[] = {
        [WIRE_ADVICE_END_JOBS] = ADVICE_END_JOBS,
        [WIRE_ADVICE_FREE_PROCESSES] = ADVICE_FREE_PROCESSES,
        [WIRE_ADVICE_USE_DEBUGGER] = ADVICE_USE_DEBUGGER,
    };
    error_format(err, kinds[problem->kind], "%s", problem->text);
    err->advice = err->kind == ERR_NOT_UNDOABLE ? ADVICE_GO_WITHOUT_UNDO : advice[problem->advice];
    return -1;
}

bool approval_is_to_come(json_object *result) {
    json_object *approval = json_get(result, "approval");
    return text_is(json_get_text(approval, "state"), "pending") ||
           json_get_bool(approval, "running");
}
