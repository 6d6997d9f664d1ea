// sandbox_approval, by which a key learns what became of a held call.
#include <sys/param.h>

#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/approvals/approval.h"
#include "gateway/approvals/await.h"
#include "gateway/apps/broadcast.h"
#include "gateway/call/call.h"

enum { PEER_SECONDS = 10 };

static void on_peer_answer(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    struct error failure;
    if (json_get(result, "failure")) {
        errors_read(json_get(result, "failure"), 0, &failure);
        err = &failure;
    }
    json_copy_members(call->result, result);
    if (!call_failed(call, err))
        call_succeed(call);
}

// As an error, a peer could not tell the held call's own from our lacking the request.
static void pass_on_failure(struct call *call, const struct error *failure) {
    if (!call->caller->is_proxied) {
        call_fail(call, failure);
        return;
    }
    json_set(call->result, "failure", errors_describe(failure));
    call_succeed(call);
}

static void ask_peers(struct call *call) {
    auto_free char *path = xformat(ROUTE_TOOLS "%s", call->tool->name);
    broadcast_find(
        call->services.peers, &call->step, call->caller,
        (struct peer_request){ NULL, path, call->arguments,
                               json_get_number(call->arguments, "wait_seconds") + PEER_SECONDS,
                               on_peer_answer, call },
        &approval_not_found);
}

static void on_row(void *owner, const struct approval *approval, const struct error *err) {
    struct call *call = owner;
    struct error refusal;
    if (err && err->kind == ERR_NOT_FOUND) {
        ask_peers(call);
    } else if (!err && approval->state == APPROVAL_WITHDRAWN) {
        json_set(call->result, "approval", approval_describe_state(approval));
        call_succeed(call);
    } else if (err || approval_answer(approval, call->result, &refusal) < 0) {
        pass_on_failure(call, err ? err : &refusal);
    } else {
        if (json_get_bool(call->arguments, "withdraw"))
            call_note(call, "It was too late to withdraw it.");
        call_succeed(call);
    }
}

static void await(struct call *call, double seconds,
                  void (*done)(void *owner, const struct approval *approval,
                               const struct error *err)) {
    auto_free char *id = text_lower(text_tidy(json_get_text(call->arguments, "approval_id")));
    await_start(call->services.approvals, &call->step,
                &(struct await_request){ id, call->caller->key, seconds, done, call });
}

static void on_withdrawn(void *owner, const struct error *err) {
    if (!call_failed(owner, err && err->kind != ERR_CHANGED_SINCE ? err : NULL))
        await(owner, 0, on_row);
}

static void withdraw(void *owner, const struct approval *approval, const struct error *err) {
    struct call *call = owner;
    if (err)
        on_row(call, NULL, err);
    else
        approvals_settle(call->services.approvals, &call->step,
                         &(struct ruling){ approval->id, APPROVAL_WITHDRAWN }, on_withdrawn, call);
}

static void approval_run(struct call *call) {
    if (json_get_bool(call->arguments, "withdraw"))
        await(call, 0, withdraw);
    else
        await(call, json_get_number(call->arguments, "wait_seconds"), on_row);
}

const struct tool tool_approval = {
    .name = "sandbox_approval",
    .title = "Wait for an approval",
    .description = "This key's changing calls wait for a person. If one returns approval.state "
                   "\"pending\", do not repeat it: this waits, and gives its result.",
    .result = "`approval` (`id`, `state`, `expires`, `decided_by`, `message`, `grant_ends`, and "
              "`running` until the call has ended), and then the call's own result or error. See "
              "[Approvals](console.md#approvals).",
    .shape = "...",
    .scope = SCOPE_READ,
    .arguments =
        ARGUMENTS(ARGUMENT("approval_id", ARGUMENT_TEXT, "Its id.", .required = true,
                           .audited = AUDITED_AS_NAME),
                  ARGUMENT("wait_seconds", ARGUMENT_NUMBER, "Default: 50 over MCP, else 0.", 0,
                           86400, .takes_default_wait = true),
                  ARGUMENT("withdraw", ARGUMENT_SWITCH, "Take the request back.",
                           .audited = AUDITED_AS_NAME)),
    .covers_all_apps = true,
    .is_about_approval = true,
    .uses = USES_APPS | USES_APPROVALS,
    .run = approval_run,
};
