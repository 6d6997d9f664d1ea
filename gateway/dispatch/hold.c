#include "gateway/dispatch/hold.h"

#include <string.h>
#include <sys/param.h>

#include "base/timer.h"
#include "gateway/approvals/approval.h"
#include "gateway/approvals/await.h"
#include "gateway/call/inner.h"

static const double USUAL_WAIT = 25, FOREVER = 1e9;

struct hold {
    struct hold_request request;
    const struct call *call;
    bool has_waited;
};

// A stream cannot run without its client.
static void hold_clear(void *state) {
    const struct hold *hold = state;
    if (hold->call->stream && !hold->request.record->approval.row)
        approvals_settle(hold->request.approvals, NULL,
                         &(struct ruling){ hold->call->id, APPROVAL_WITHDRAWN }, NULL, NULL);
}

static void release(struct call *call, const struct approval *approval) {
    struct hold_request request = ((struct hold *)call->state)->request;
    request.record->approval = *approval;
    json_object_get(approval->row);
    call_clear(call);
    request.release(call);
}

static void await(struct call *call, double seconds);

static double time_left(const struct call *call) {
    return call->answer_by > 0 ? MAX(call->answer_by - timer_now(), 0) : FOREVER;
}

static void tell_client(const struct call *call) {
    auto_json *message = json_new_object();
    json_set_text(message, "type", "pending");
    json_set_shared(message, "approval", json_get(call->result, "approval"));
    websocket_send_json(call->stream->socket, message);
    json_object_object_del(call->result, "approval");
    json_object_object_del(call->result, "note");
}

// The first row comes at once, so that the caller can be given the ID even if the gateway stops.
static void on_row(void *owner, const struct approval *approval, const struct error *err) {
    struct call *call = owner;
    struct hold *hold = call->state;
    bool is_approved = !err && approval->state == APPROVAL_APPROVED, is_first = !hold->has_waited;
    struct error refusal;
    hold->has_waited = true;
    if (call->stream && is_approved) {
        release(call, approval);
    } else if (err || approval_answer(approval, call->result, &refusal) < 0) {
        call_fail(call, err ? err : &refusal);
    } else if (call->stream) {
        tell_client(call);
        await(call, FOREVER);
    } else if (approval_is_open(approval) && is_approved && time_left(call) > 0) {
        await(call, time_left(call));
    } else if (approval_is_open(approval) && is_first && !call->caller->answers_early) {
        await(call, json_get(call->arguments, "wait_seconds")
                        ? json_get_number(call->arguments, "wait_seconds")
                    : call->answer_by > 0 ? time_left(call)
                                          : USUAL_WAIT);
    } else {
        call_succeed(call);
    }
}

static void await(struct call *call, double seconds) {
    await_start(((struct hold *)call->state)->request.approvals, &call->step,
                &(struct await_request){ call->id, call->caller->key, seconds, on_row, call });
}

static void on_added(void *owner, const struct error *err) {
    struct call *call = owner;
    if (err)
        ((struct hold *)call->state)->request.record->is_left_to_approvals = false;
    if (!call_failed(call, err))
        await(call, 0);
}

// A job's ID decides where a call goes, whatever `in` says, and the approver must see that.
static void show_true_place(const struct call *call, json_object *arguments) {
    enum role role;
    if (call->tool->points_to && call->tool->points_to(call->arguments, call->app, &role))
        json_set_text(arguments, argument_in.name, role == ROLE_DEBUGGER ? "debugger" : "sandbox");
}

static json_object *arguments_to_run(const struct call *call) {
    json_object *arguments = json_new_object();
    json_copy_members(arguments, call->arguments);
    json_object_object_del(arguments, argument_app.name);
    for (const struct argument *const *at = call->tool->arguments, *argument; (argument = *at);
         at++) {
        if (argument->is_about_approval)
            json_object_object_del(arguments, argument->name);
        else if (argument == &argument_in)
            show_true_place(call, arguments);
        else if (json_get(arguments, argument->name) &&
                 json_get_number(arguments, argument->name) < argument->least_once_approved)
            json_set_number(arguments, argument->name, argument->least_once_approved);
    }
    return arguments;
}

// A stream that has no `command` is a copy or a forward, whose content is its input.
static bool has_live_input(const struct call *call) {
    return call->stream &&
           (json_get_bool(call->arguments, "stdin") || json_get_bool(call->arguments, "tty") ||
            !json_get(call->arguments, "command"));
}

// What could not be read back could not be shown either.
static int check_readable(json_object *request, struct error *err) {
    const char *text = json_line(request);
    auto_json *again = NULL;
    return json_parse(text, strlen(text), JSON_MAX_VALUES, &again, err) < 0
               ? error_wrap(err, "the call is too large to show for approval")
               : 0;
}

static void store(void *owner, json_object *preview, const struct error *err) {
    struct call *call = owner;
    const struct hold_request *hold = &((struct hold *)call->state)->request;
    if (call_failed(call, err))
        return;
    auto_json *summary = json_new_object();
    auto_json *request = json_new_object();
    json_set_text(summary, "key", call->caller->key->name);
    json_set_text(summary, "peer", call->caller->peer);
    json_set_text(summary, "via", call->caller->via);
    json_set_text(summary, "tool", call->tool->name);
    json_set(summary, "details", audit_call_details(call, hold->record));
    json_set_text(json_get(summary, "details"), "approval", call->id);
    json_set(request, "arguments", arguments_to_run(call));
    json_set_bool(request, "is_for_model", call->is_for_model);
    json_set_bool(request, "has_live_input", has_live_input(call));
    json_set_shared(request, "preview", preview);
    struct error unreadable;
    if (check_readable(request, &unreadable) < 0) {
        call_fail(call, &unreadable);
        return;
    }
    hold->record->is_left_to_approvals = !call->stream;
    approvals_add(hold->approvals, &call->step,
                  &(struct approval_request){ call->id, call->caller->key, call->app, call->stream,
                                              summary, request },
                  on_added, call);
}

static void on_grant(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    // A grant is for one app.
    struct approval granted =
        approval_of(json_get(call->arguments, argument_apps.name) ? NULL : json_at(rows, 0));
    if (granted.row) {
        release(call, &granted);
    } else if (err || !call->tool->has_preview) {
        store(call, NULL, err);
    } else {
        // The tool may rewrite its arguments, as it does for a path that begins with ~.
        auto_json *arguments = arguments_to_run(call);
        inner_start(call, &call->step,
                    &(struct inner_request){ call->tool, call->app, arguments, store, call,
                                             .is_preview = true });
    }
}

void hold_start(struct call *call, const struct hold_request *request) {
    *(struct hold *)call_new_state(call, sizeof(struct hold), hold_clear) =
        (struct hold){ *request, call };
    approvals_find_grant(request->approvals, &call->step, call->caller->key, call->app_id, on_grant,
                         call);
}
