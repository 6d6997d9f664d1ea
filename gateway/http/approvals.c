// The routes under /v1/approvals.
#include <string.h>

#include "gateway/api/routes.h"
#include "gateway/approvals/approval.h"
#include "gateway/dispatch/outlook.h"
#include "gateway/http/exchange.h"
#include "gateway/tools/table.h"

enum { LONGEST_GRANT = 24 * 3600, LONGEST_MESSAGE = 600 };

static const char *node_of(const struct exchange *exchange) {
    return local_apps_node(exchange->services->local_apps);
}

static int oldest_first(const void *a, const void *b) {
    return strcmp(json_get_text_or(*(json_object *const *)a, "time", ""),
                  json_get_text_or(*(json_object *const *)b, "time", ""));
}

static void on_peers_approvals(struct exchange *exchange, json_object *answers) {
    json_object_array_sort(exchange_merge(exchange, answers, "approvals"), oldest_first);
    exchange_end(exchange, NULL);
}

static void on_listed(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    json_object *approvals = json_set_array(exchange->result, "approvals");
    json_each (row, rows) {
        struct approval approval = approval_of(row);
        json_push(approvals, approval_describe(&approval, node_of(exchange)));
    }
    if (!exchange_failed(exchange, err))
        exchange_gather(exchange, on_peers_approvals);
}

static void list_approvals(struct exchange *exchange) {
    approvals_list(exchange->services->approvals, &exchange->step, exchange->caller.key,
                   json_get_text_or(exchange->arguments, "state", "pending"), on_listed, exchange);
}

const struct route route_approvals = {
    "GET",
    ROUTE_APPROVALS,
    .answer = list_approvals,
    .name = "list_approvals",
    .scope = SCOPE_ADMIN,
    .summary = "The calls that wait for approval, oldest first. A large one is `truncated`, and "
               "must be asked for by its id",
    .arguments = ARGUMENTS(ARGUMENT(
        "state", ARGUMENT_TEXT, "Default: pending. granted lists those whose grant is in force.",
        .choices = WORDS("pending", "granted", "approved", "denied", "expired", "withdrawn",
                         "cancelled"))),
    .shape = "approvals[]{" APPROVAL_SHAPE "}" UNREACHABLE_SHAPE,
};

// Returns whether it is here and within the key's apps. Otherwise the exchange is seen to.
static bool take_approval(struct exchange *exchange, json_object *rows, const struct error *err,
                          struct approval *approval) {
    if (exchange_failed(exchange, err))
        return false;
    *approval = approvals_read_loaded(exchange->services->approvals, rows);
    if (!approval->row || !key_reaches(exchange->caller.key, approval->app)) {
        exchange_pass_on(exchange, &approval_not_found);
        return false;
    }
    json_set_text(exchange->notes, "app", approval->app);
    return true;
}

static void load(struct exchange *exchange, bool with_request, store_done *done) {
    approvals_load(exchange->services->approvals, &exchange->step, text_lower(exchange->id),
                   with_request, done, exchange);
}

static void on_shown(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    struct approval approval;
    if (!take_approval(exchange, rows, err, &approval))
        return;
    json_set(exchange->result, "approval", approval_describe(&approval, node_of(exchange)));
    exchange_end(exchange, NULL);
}

static void show_approval(struct exchange *exchange) {
    load(exchange, true, on_shown);
}

const struct route route_approval = {
    "GET",
    ROUTE_APPROVALS "/{id}",
    .answer = show_approval,
    .name = "show_approval",
    .scope = SCOPE_ADMIN,
    .summary = "One request for approval, whole",
    .shape = "approval{" APPROVAL_SHAPE "}",
};

static void on_outlook(void *owner, const struct error *err) {
    struct exchange *exchange = owner;
    json_set_text(exchange->result, "obstacle", err ? err->text : NULL);
    exchange_end(exchange, NULL);
}

static void on_to_foresee(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    struct approval approval;
    if (take_approval(exchange, rows, err, &approval))
        outlook_start(exchange->server->dispatcher, &exchange->step, tool_find_any(approval.tool),
                      &approval, on_outlook, exchange);
}

static void show_outlook(struct exchange *exchange) {
    load(exchange, true, on_to_foresee);
}

const struct route route_outlook = {
    "GET",
    ROUTE_APPROVALS "/{id}/outlook",
    .answer = show_outlook,
    .name = "show_outlook",
    .scope = SCOPE_ADMIN,
    .summary = "Has an `obstacle` if the call would fail now, since its app is down or its files "
               "have changed",
    .shape = "obstacle",
};

static void audit_step(const struct exchange *exchange, const char *what) {
    auto_json *details = json_new_object();
    json_set_text(details, "approval", exchange->id);
    audit_set_typed(exchange->server->dispatcher->services.audit, details, "reason",
                    json_get_text(exchange->arguments, "message"), AUDIT_SUBJECT);
    json_set_shared(details, "grant_seconds", json_get(exchange->arguments, "grant_seconds"));
    exchange_audit(exchange, what, json_get_text(exchange->notes, "app"), details);
}

static bool approves(const struct exchange *exchange) {
    return text_is(json_get_text(exchange->arguments, "decision"), "approve");
}

static void on_step_taken(void *owner, const struct error *err) {
    struct exchange *exchange = owner;
    if (exchange_failed(exchange, err))
        return;
    audit_step(exchange, json_get_text_or(exchange->arguments, "decision", exchange->route->name));
    show_approval(exchange);
}

static int check_decision(const struct exchange *exchange, const struct approval *approval,
                          struct error *err) {
    const char *state = approval_states[approval->state], *by = approval->decided_by,
               *why = approval->message;
    if (text_is(approval->key_digest, exchange->caller.key->digest.hex))
        return error_set(err, ERR_FORBIDDEN,
                         "no key decides its own request; another admin key must");
    if (approval->state != APPROVAL_PENDING)
        return error_set(err, ERR_CHANGED_SINCE, "the request no longer waits: it is %s%s%s", state,
                         by    ? ", by "
                         : why ? ", since "
                               : "",
                         by    ? by
                         : why ? why
                               : "");
    if ((why = approvals_end_if_lapsed(exchange->services->approvals, approval)))
        return error_set(err, ERR_CHANGED_SINCE, "the request no longer waits, since %s", why);
    if (!approves(exchange) && json_get_number(exchange->arguments, "grant_seconds") > 0)
        return error_set(err, ERR_INVALID, "grant_seconds goes only with the decision \"approve\"");
    return 0;
}

static void on_to_decide(void *owner, json_object *rows, const struct error *unread) {
    struct exchange *exchange = owner;
    struct approval approval;
    struct error err;
    if (!take_approval(exchange, rows, unread, &approval) ||
        exchange_failed(exchange, check_decision(exchange, &approval, &err) < 0 ? &err : NULL))
        return;
    approvals_settle(
        exchange->services->approvals, &exchange->step,
        &(struct ruling){ exchange->id, approves(exchange) ? APPROVAL_APPROVED : APPROVAL_DENIED,
                          exchange->caller.key->name, json_get_text(exchange->arguments, "message"),
                          json_get_number(exchange->arguments, "grant_seconds") },
        on_step_taken, exchange);
}

static void decide_approval(struct exchange *exchange) {
    load(exchange, false, on_to_decide);
}

const struct route route_decide = {
    "POST",
    ROUTE_APPROVALS "/{id}",
    .answer = decide_approval,
    .name = "decide",
    .scope = SCOPE_ADMIN,
    .summary = "Approves or denies a call that waits",
    .arguments = ARGUMENTS(
        ARGUMENT("decision", ARGUMENT_TEXT, "approve or deny.", .choices = WORDS("approve", "deny"),
                 .required = true),
        ARGUMENT("message", ARGUMENT_TEXT, "For the agent to read.", .most = LONGEST_MESSAGE),
        ARGUMENT("grant_seconds", ARGUMENT_NUMBER,
                 "Lets that key go on unasked in that container for this long.", 0, LONGEST_GRANT)),
    .shape = "approval{" APPROVAL_SHAPE "}",
};

static void on_to_end_grant(void *owner, json_object *rows, const struct error *err) {
    struct exchange *exchange = owner;
    struct approval approval;
    if (!take_approval(exchange, rows, err, &approval))
        return;
    approvals_end_grant(exchange->services->approvals, &exchange->step, exchange->id, on_step_taken,
                        exchange);
}

static void end_grant(struct exchange *exchange) {
    load(exchange, false, on_to_end_grant);
}

const struct route route_end_grant = {
    "DELETE",
    ROUTE_APPROVALS "/{id}/grant",
    .answer = end_grant,
    .name = "end_grant",
    .scope = SCOPE_ADMIN,
    .summary = "Ends the grant that came with an approval, so that its key must ask again",
    .shape = "approval{" APPROVAL_SHAPE "}",
};
