#include "gateway/dispatch/dispatch.h"

#include "base/clone_name.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "gateway/api/errors.h"
#include "gateway/apps/lookup.h"
#include "gateway/call/audit.h"
#include "gateway/call/coerce.h"
#include "gateway/dispatch/hold.h"
#include "gateway/dispatch/proxy.h"
#include "gateway/filter/mask.h"
#include "gateway/procedures/procedures.h"
#include <stdio.h>

static const double KEY_CHECK_EVERY = 0.5, LONGEST_ABSENCE = 2;
enum { MAX_CALLS_PER_KEY = 256 };

static struct metric latency = {
    .name = "sidebox_tool_seconds",
    .help = "Time from a call's arrival to its answer, by tool.",
    .type = METRIC_HISTOGRAM,
    .labels = { "tool" },
};

struct dispatch {
    struct op op;
    struct node node;
    struct dispatcher *dispatcher;
    struct dispatch_request request;
    struct call call;
    struct call_record record;
    struct claim claim;
    double app_seen_at;
    struct buf ignored; // a warning of unknown arguments
    bool has_looked_afresh, is_recorded, is_proxied, is_recalled, is_over_share;
};

static void dispatch_free(struct dispatch *dispatch) {
    json_object_put(dispatch->record.given);
    json_object_put(dispatch->record.approval.row);
    excerpt_free(&dispatch->call.output);
    excerpt_free(&dispatch->call.stdin_excerpt);
    json_object_put(dispatch->call.arguments);
    json_object_put(dispatch->call.result);
    entry_free(dispatch->call.app);
    buf_free(&dispatch->ignored);
    free(dispatch);
}

static void dispatch_close(struct dispatch *dispatch, const char *outcome,
                           const struct error *err) {
    struct call *call = &dispatch->call;
    // The node that has the app keeps the record, if the call got there.
    bool is_recorded_there =
        dispatch->is_proxied && (!err || errors_code(err)->kind != ERR_UNAVAILABLE);
    if (!is_recorded_there && !dispatch->record.is_left_to_approvals && !dispatch->is_over_share)
        audit_call_end(call, &dispatch->record, outcome, err);
    call_clear(call);
    list_remove(&dispatch->node);
    claim_release(&dispatch->claim);
    metric_observe(&latency, call->tool->name, timer_now() - call->began);
}

static void dispatch_cancel(struct op *op) {
    struct dispatch *dispatch = CONTAINER_OF(op, struct dispatch, op);
    dispatch_close(dispatch, "cancelled", NULL);
    dispatch_free(dispatch);
}

static void warn_of_ignored(struct dispatch *dispatch, struct error *err) {
    if (!dispatch->ignored.length)
        return;
    const char *warning = dispatch->ignored.data;
    enum advice advice = err->advice;
    json_set_text(dispatch->call.result, "warning", warning);
    if (err->kind == ERR_INVALID || err->kind == ERR_AMBIGUOUS_APP)
        error_format(err, err->kind, "%s (%s)", err->text, warning);
    err->advice = advice;
}

static bool holds_mask(json_object *value) {
    json_each (item, value)
        if (holds_mask(item))
            return true;
    json_each_member (member, value)
        if (holds_mask(json_member_value(member)))
            return true;
    return json_is_string(value) && strstr(json_object_get_string(value), MASK);
}

static void dispatch_answer(struct dispatch *dispatch, const struct error *err) {
    struct error kept = err ? *err : (struct error){ 0 }; // it may live in the tool's state
    json_object *result = dispatch->call.result;
    const struct code *code = err ? errors_code(err) : NULL;
    warn_of_ignored(dispatch, &kept);
    if (dispatch->call.tool->masks && holds_mask(result))
        json_set_bool(result, "masked", true);
    dispatch_close(dispatch, audit_outcome(&dispatch->call, code ? &kept : NULL),
                   code ? &kept : NULL);
    op_end(&dispatch->op);
    dispatch->request.done(dispatch->request.owner, code ? NULL : result, code ? &kept : NULL);
    dispatch_free(dispatch);
}

static const struct error key_has_ended = { ERR_UNAUTHORIZED,
                                            "the key was revoked, or has expired" };

struct key *dispatcher_check_key(const struct dispatcher *dispatcher, const struct key *key,
                                 enum scope scope, struct error *err) {
    struct key *current = keyring_current(dispatcher->keyring, key);
    if (!current)
        *err = key_has_ended;
    return current && tool_check_scope(scope, current->scope, err) == 0 ? current : NULL;
}

static int check_key(const struct dispatch *dispatch, struct error *err) {
    const struct call *call = &dispatch->call;
    const struct key *key =
        dispatcher_check_key(dispatch->dispatcher, call->caller->key, call_scope(call), err);
    if (!key || !call->app || key_reaches(key, call->app->name))
        return key ? 0 : -1;
    *err = key_has_ended;
    return -1;
}

// An app can be renamed out of a key's patterns, or out of --include. In the second case it is no
// longer listed, as after its removal, of which the call itself soon gives a better account.
static int check_app(struct dispatch *dispatch, struct error *err) {
    const struct call *call = &dispatch->call;
    const struct dispatcher *dispatcher = dispatch->dispatcher;
    // A procedure may itself replace the container.
    if (!call->app || dispatch->is_proxied || dispatch->is_recalled || call->follows_procedure)
        return 0;
    const char *name = local_apps_name(dispatcher->services.local_apps, call->app_id);
    const struct key *key = keyring_current(dispatcher->keyring, call->caller->key);
    if (name)
        dispatch->app_seen_at = timer_now();
    if (name ? key && key_reaches(key, name)
             : timer_now() - dispatch->app_seen_at < LONGEST_ABSENCE)
        return 0;
    return match_not_found(call->app->name, err);
}

static void check_every_key(void *owner) {
    struct dispatcher *dispatcher = owner;
    struct error err;
    list_each (struct dispatch, dispatch, &dispatcher->calls)
        if (check_key(dispatch, &err) < 0 || check_app(dispatch, &err) < 0)
            dispatch_answer(dispatch, &err);
    if (dispatcher->calls.count)
        timer_start(&dispatcher->key_check, KEY_CHECK_EVERY, check_every_key, dispatcher);
}

static void run_tool(struct dispatch *dispatch) {
    struct call *call = &dispatch->call;
    const struct tool *tool = call->tool;
    struct error err;
    if (tool->scope != SCOPE_READ && !dispatch->is_recorded &&
        audit_call_start(call, &dispatch->record, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    dispatch->is_recorded = true;
    call_run(call);
}

static void on_released(struct call *call) {
    struct dispatch *dispatch = CONTAINER_OF(call, struct dispatch, call);
    struct error err;
    if (check_key(dispatch, &err) < 0)
        call_fail(call, &err);
    else
        run_tool(dispatch);
}

// The key has just passed its check, and may have come to need approval since the call arrived.
// Work on a clone touches nothing real.
static bool needs_approval(const struct dispatch *dispatch) {
    const struct call *call = &dispatch->call;
    const struct key *key = keyring_current(dispatch->dispatcher->keyring, call->caller->key);
    return !dispatch->record.approval.row && (!key || key->needs_approval) &&
           !(call->app && clone_id_of(call->app->name)) &&
           tool_changes_something(call->tool, call->arguments);
}

static void check_and_hold(struct dispatch *dispatch) {
    struct call *call = &dispatch->call;

    struct error err;
    if (check_key(dispatch, &err) < 0 ||
        (call->tool->check && call->tool->check(call->arguments, &err) < 0))
        call_fail(call, &err);
    else if (needs_approval(dispatch))
        hold_start(call, &(struct hold_request){ dispatch->dispatcher->services.approvals,
                                                 &dispatch->record, on_released });
    else
        run_tool(dispatch);
}

// With no `app`, several may be open to the key, none of which the pointer points to.
static bool means_removed_app(const struct call *call, const struct error *err) {
    return call->tool->knows_removed_apps &&
           (err->kind == ERR_APP_NOT_FOUND ||
            (err->kind == ERR_AMBIGUOUS_APP && call->tool->pointer &&
             !json_get(call->arguments, argument_app.name)));
}

static void on_app_found(void *owner, const struct app_entry *entry, const struct error *err) {
    struct dispatch *dispatch = owner;
    struct call *call = &dispatch->call;
    static const struct error gone = {
        ERR_CHANGED_SINCE,
        "the call did not run, since the container that it was approved for is gone"
    };
    const char *approved_id = dispatch->request.approval.app_id;
    if (approved_id && !(entry && text_is(entry->id, approved_id)) &&
        (!err || err->kind == ERR_APP_NOT_FOUND))
        err = &gone;
    if (err && means_removed_app(call, err)) {
        check_and_hold(dispatch);
        return;
    }
    struct error unnamed;
    if (err && !json_get(call->arguments, argument_app.name) && call->tool->explain_absence &&
        (err->kind == ERR_APP_NOT_FOUND || err->kind == ERR_AMBIGUOUS_APP) &&
        call->tool->explain_absence(call->arguments, &unnamed) < 0)
        err = &unnamed;
    if (call_failed(call, err))
        return;
    call->app = entry_copy(entry);
    call->app_id = entry->id;
    dispatch->app_seen_at = timer_now();
    dispatch->is_proxied = entry->peer;
    if (dispatch->is_proxied)
        proxy_call(call, dispatch->dispatcher->services.peers);
    else
        check_and_hold(dispatch);
}

static bool is_pointed_to(void *owner, const struct app_entry *entry) {
    const struct call *call = &((struct dispatch *)owner)->call;
    enum role role;
    return call->tool->points_to && call->tool->points_to(call->arguments, entry, &role);
}

static void find_app(struct dispatch *dispatch) {
    const struct services *services = &dispatch->dispatcher->services;
    struct call *call = &dispatch->call;
    struct app_entry recalled =
        entry_of(call->tool->recall_app ? call->tool->recall_app(call) : NULL);
    if (recalled.json && key_reaches(call->caller->key, recalled.name)) {
        dispatch->is_recalled = true;
        on_app_found(dispatch, &recalled, NULL);
        return;
    }
    auto_strings apps = { 0 };
    json_each (item, json_get(call->arguments, argument_apps.name))
        strings_split(&apps, json_as_text(item));
    const char *first = apps.count ? apps.items[0] : NULL;
    lookup_start(&call->step, &(struct lookup_request){
                                  services->local_apps, services->peers, call->caller,
                                  json_get_text_or(call->arguments, argument_app.name, first),
                                  dispatch->has_looked_afresh, on_app_found, dispatch,
                                  is_pointed_to, call->tool->covers_replicas });
}

// The name may have passed to a new container or task. If nothing has run, we may look again.
static bool may_have_moved(const struct call *call, const struct error *err) {
    return err && call->app && !*call->job_id &&
           (err->kind == ERR_APP_NOT_FOUND ||
            (err->kind == ERR_APP_NOT_RUNNING && call->app->is_task));
}

static void on_call_ended(struct call *call, const struct error *err) {
    struct error ended_key;
    // The roster may kill a key's job before the key's calls are checked.
    if (!err && json_get(call->result, "signal") &&
        check_key(CONTAINER_OF(call, struct dispatch, call), &ended_key) < 0)
        err = &ended_key;
    struct dispatch *dispatch = CONTAINER_OF(call, struct dispatch, call);
    bool is_bound_to_app = dispatch->record.approval.row || dispatch->record.is_left_to_approvals;
    if (dispatch->has_looked_afresh || is_bound_to_app || !may_have_moved(call, err)) {
        dispatch_answer(dispatch, err);
        return;
    }
    call_clear(call);
    call->app_id = NULL;
    entry_free(TAKE(call->app));
    json_drop(&call->result);
    call->result = json_new_object();
    dispatch->has_looked_afresh = true;
    dispatch->is_proxied = false;
    find_app(dispatch);
}

int dispatcher_claim(struct dispatcher *dispatcher, const struct key *key, struct claim *claim,
                     struct error *err) {
    dispatcher->budget.share = MAX_CALLS_PER_KEY;
    if (budget_claim(&dispatcher->budget, key->digest.hex, claim, 1))
        return 0;
    return error_set(
        err, ERR_TOO_MANY,
        "this key has its share of open calls and streams, at most %d; wait for some to end",
        MAX_CALLS_PER_KEY);
}

json_object *dispatcher_admit(struct dispatcher *dispatcher, const struct admission *admission,
                              struct buf *ignored, struct error *err) {
    if (!dispatcher_check_key(dispatcher, admission->key, admission->scope, err) ||
        (admission->claim &&
         dispatcher_claim(dispatcher, admission->key, admission->claim, err) < 0) ||
        (admission->changes_something &&
         coerce_check_ignorable(admission->declared, admission->coerced, err) < 0))
        return NULL;
    return arguments_read(admission->declared, admission->coerced, ignored, err);
}

// They become arguments, so that a peer gets them too.
static void add_protocol_defaults(struct call *call, const struct dispatch_request *request) {
    for (const struct argument *const *at = call->tool->arguments, *argument; (argument = *at);
         at++) {
        if (json_get(call->arguments, argument->name))
            continue;
        if (argument->takes_default_wait && request->default_wait)
            json_set_int(call->arguments, argument->name, request->default_wait);
        else if (argument == &argument_raw && request->is_for_model)
            json_set_bool(call->arguments, argument->name, false);
    }
}

static int admit(struct dispatch *dispatch, struct error *err) {
    struct call *call = &dispatch->call;
    const struct tool *tool = call->tool;
    bool needs_claim = !call->stream && !dispatch->request.approval.row;
    call->arguments = dispatcher_admit(
        dispatch->dispatcher,
        &(struct admission){ call->caller->key, tool->scope, needs_claim ? &dispatch->claim : NULL,
                             tool->arguments, dispatch->record.given, tool->scope != SCOPE_READ },
        &dispatch->ignored, err);
    if (!call->arguments || arguments_check_place(call->arguments, err) < 0)
        return -1;
    add_protocol_defaults(call, &dispatch->request);
    return 0;
}

static bool covers_many_apps(const struct call *call) {
    const struct argument *pointer = call->tool->pointer;
    return !json_get(call->arguments, argument_app.name) &&
           !tool_changes_something(call->tool, call->arguments) &&
           !(pointer && json_get(call->arguments, pointer->name)) &&
           (call->tool->covers_all_apps || json_get(call->arguments, argument_project.name));
}

// The key is checked again as more becomes known, since arguments can raise the scope that it
// needs.
static void dispatch_begin(void *owner) {
    struct dispatch *dispatch = owner;
    struct call *call = &dispatch->call;
    struct error err;
    dispatch->is_over_share = !dispatch->request.approval.row &&
                              audit_check_share(call->services.audit, call->caller->key, &err) < 0;
    if (dispatch->is_over_share || admit(dispatch, &err) < 0 || check_key(dispatch, &err) < 0)
        call_fail(call, &err);
    else if (covers_many_apps(call))
        check_and_hold(dispatch);
    else
        find_app(dispatch);
}

static struct services services_for(const struct tool *tool, const struct services *all) {
    struct services own = tool->uses & USES_APPS ? *all : (struct services){ 0 };
    own.site = tool->uses & USES_ENGINE ? all->site : NULL;
    own.sessions = tool->uses & USES_SANDBOX ? all->sessions : NULL;
    own.roster = tool->uses & USES_SANDBOX ? all->roster : NULL;
    own.jobs = tool->uses & USES_SANDBOX ? all->jobs : NULL;
    own.procedures = tool->uses & USES_PROCEDURES ? all->procedures : NULL;
    own.history = tool->uses & USES_HISTORY ? all->history : NULL;
    own.chores = tool->uses & USES_COPIES ? all->chores : NULL;
    own.copies = tool->uses & USES_COPIES ? all->copies : NULL;
    own.audit = all->audit;
    own.ledger = tool->uses & USES_CHANGES ? all->ledger : NULL;
    own.activity = tool->uses & USES_ACTIVITY ? all->activity : NULL;
    own.approvals = tool->uses & USES_APPROVALS ? all->approvals : NULL;
    return own;
}

void dispatch_start(struct dispatcher *dispatcher, struct op **slot,
                    const struct dispatch_request *request) {
    struct dispatch *dispatch = xalloc(sizeof *dispatch);
    *dispatch = (struct dispatch){
        .dispatcher = dispatcher,
        .request = *request,
        .call = { request->tool, request->caller, request->stream,
                  services_for(request->tool, &dispatcher->services), timer_now(),
                  .result = json_new_object(), .is_for_model = request->is_for_model,
                  .proof = request->approval.proof, .ended = on_call_ended },
        .record = { coerce_arguments(request->tool->arguments, request->arguments),
                    request->approval },
    };
    json_object_get(request->approval.row);
    double wait = request->default_wait ? request->default_wait : request->caller->wait;
    if (wait > 0)
        dispatch->call.answer_by = dispatch->call.began + wait;
    op_begin(&dispatch->op, slot, dispatch_cancel);
    if (request->approval.row)
        snprintf(dispatch->call.id, sizeof dispatch->call.id, "%s", request->approval.id);
    else
        crypto_random_hex(dispatch->call.id, sizeof dispatch->call.id);
    list_append(&dispatcher->calls, &dispatch->node);
    timer_start(&dispatch->call.step, 0, dispatch_begin, dispatch);
    if (!dispatcher->key_check)
        timer_start(&dispatcher->key_check, KEY_CHECK_EVERY, check_every_key, dispatcher);
}

const char *dispatch_progress(struct op *op) {
    return op && op->cancel == dispatch_cancel
               ? CONTAINER_OF(op, struct dispatch, op)->call.progress
               : NULL;
}

static bool may_stop(const struct dispatch *dispatch, const struct key *key) {
    const struct call *call = &dispatch->call;
    return call->app && !dispatch->record.is_left_to_approvals &&
           key_reaches(key, call->app->name) &&
           (key->scope >= SCOPE_ADMIN ||
            crypto_same_digest(&key->digest, &call->caller->key->digest));
}

bool dispatcher_stop(struct dispatcher *dispatcher, const char *call_id, const struct key *key) {
    list_each (struct dispatch, dispatch, &dispatcher->calls) {
        struct call *call = &dispatch->call;
        if (!text_is(call->id, call_id) || !may_stop(dispatch, key))
            continue;
        // A killed command still reports its output and its change.
        if (call->owns_job) {
            call_note(call, "%s stopped the command; ask before you repeat it.", key->name);
            session_kill_job(call->session, call->job_id);
        } else if (call->has_procedure) {
            procedure_ask_to_stop(dispatcher->services.procedures, call->job_id);
        } else {
            call_refuse(call, ERR_DENIED,
                        "%s stopped the call. Check what it had done, and ask before you repeat it",
                        key->name);
        }
        return true;
    }
    return false;
}

void dispatcher_close(struct dispatcher *dispatcher) {
    list_each (struct dispatch, dispatch, &dispatcher->calls) {
        struct call *call = &dispatch->call;
        if (dispatch->record.is_left_to_approvals && json_get(call->result, "approval"))
            call_succeed(call);
        else if (call->owns_job && call->stream && call->stream->awaits_input)
            dispatch_answer(dispatch,
                            &(struct error){ ERR_UNAVAILABLE,
                                             "the gateway is shutting down. The job was killed, so "
                                             "that it would not act on half of its input" });
        else if (call->owns_job || call->has_procedure)
            call_refuse(call, ERR_UNAVAILABLE,
                        "the gateway is shutting down. Job %s goes on; read it with sandbox_job "
                        "when the gateway is back",
                        call->job_id);
        else if (dispatch->is_proxied && call->tool->scope != SCOPE_READ)
            call_refuse(call, ERR_UNAVAILABLE,
                        "the gateway is shutting down, which cancels this call on its node. Check "
                        "what it had done before you repeat it");
        else
            call_refuse(call, ERR_UNAVAILABLE,
                        "the gateway is shutting down; try again in a moment");
    }
    op_cancel(&dispatcher->key_check);
}
