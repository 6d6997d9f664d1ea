#include "gateway/call/call.h"

#include "api/errors.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "gateway/apps/lookup.h"
#include "gateway/dispatch/forward.h"
#include "gateway/filter/mask.h"

static const double KEY_CHECK_EVERY = 0.5;
enum { LONGEST_TARGET = 4096 };

static struct metric latency = {
    .name = "sidebox_tool_seconds",
    .help = "Time from a call's arrival to its answer, by tool.",
    .type = METRIC_HISTOGRAM,
    .labels = { "tool" },
};

static int audit(struct call *call, const char *outcome, bool has_ended, struct error *err) {
    const struct caller *caller = call->request.caller;
    const struct tool *tool = call->request.tool;
    json_object *given = call->request.arguments;
    const char *subject = tool->subject ? json_get_text(given, tool->subject) : NULL;
    auto_free char *target =
        subject && text_is(tool->subject, "target") ? xstrndup(subject, LONGEST_TARGET) : NULL;
    auto_free char *masked = target ? mask_text(target) : NULL;
    return audit_write(
        &call->gateway->audit,
        &(struct audit_record){
            .call = call->id,
            .key = caller->key->name,
            .peer = caller->peer,
            .via = caller->via,
            .app = json_get_text(call->app ? call->app : given, "app"),
            .tool = tool->name,
            .subject_name = tool->subject,
            .subject = masked ? masked : subject,
            .action = json_get_text(call->arguments, "action"),
            .job_id = *call->job_id ? call->job_id : json_get_text(call->arguments, "job_id"),
            .outcome = outcome,
            .exit_code = json_get(call->result, "exit_code"),
            .rescue = json_get_bool(call->arguments, "rescue"),
            .seconds = has_ended ? timer_now() - call->began : -1,
        },
        err);
}

static void clear_work(struct call *call) {
    op_cancel(&call->step);
    op_cancel(&call->timer);
    op_cancel(&call->following);
    if (call->free_state)
        TAKE(call->free_state)(call->state);
    free(TAKE(call->state));
    session_release(TAKE(call->session));
}

static void session_settle(struct call *call, const char *outcome) {
    struct error ignored;
    if (call->owns_job)
        session_kill_job(call->session, call->job_id);
    clear_work(call);
    list_remove(&call->node);
    // The node that has the app keeps the record, if the call got there.
    if (!call->is_forwarded || text_is(outcome, "unavailable"))
        audit(call, outcome, true, &ignored);
    metric_observe(&latency, call->request.tool->name, timer_now() - call->began);
}

static void call_free(struct call *call) {
    json_object_put(call->request.arguments);
    json_object_put(call->arguments);
    json_object_put(call->result);
    json_object_put(call->app);
    free(call);
}

static void on_cancel(struct op *op) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    session_settle(call, "cancelled");
    call_free(call);
}

static void finish(struct call *call, const struct error *err) {
    struct error kept = err ? *err : (struct error){ 0 }; // it may live in the tool's state
    const char *warning = json_get_text(call->result, "warning");
    if (warning && (kept.kind == ERR_INVALID || kept.kind == ERR_AMBIGUOUS_APP))
        error_format(&kept, kept.kind, "%s (%s)", kept.text, warning);
    session_settle(call, err                                        ? errors_code(err)->name
                         : json_get_bool(call->result, "timed_out") ? "timed_out"
                                                                    : "ok");
    op_end(&call->op);
    call->request.done(call->request.owner, err ? NULL : call->result, err ? &kept : NULL);
    call_free(call);
}

void call_succeed(struct call *call) {
    call->owns_job = false;
    finish(call, NULL);
}

static void find_app(struct call *call);

void call_fail(struct call *call, const struct error *err) {
    call->owns_job = false;
    // The name may have passed to a new container or task. Nothing has run, so we may look again.
    bool has_moved = err->kind == ERR_APP_NOT_FOUND ||
                     (err->kind == ERR_APP_NOT_RUNNING && json_get_bool(call->app, "is_task"));
    if (call->app && has_moved && !call->has_searched_afresh && !*call->job_id) {
        call->has_searched_afresh = true;
        call->is_forwarded = false;
        clear_work(call);
        json_drop(&call->app);
        find_app(call);
    } else {
        finish(call, err);
    }
}

void call_refuse(struct call *call, enum error_kind kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *text = xvformat(format, values);
    va_end(values);
    struct error err;
    error_format(&err, kind, "%s", text);
    call_fail(call, &err);
}

bool call_failed(struct call *call, const struct error *err) {
    if (err)
        call_fail(call, err);
    return err != NULL;
}

void *call_new_state(struct call *call, size_t size, void (*clear)(void *state)) {
    call->free_state = clear;
    return call->state = xalloc(size);
}

void call_note(struct call *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *sentence = xvformat(format, values);
    va_end(values);
    const char *earlier = json_get_text(call->result, "note");
    json_set_format(call->result, "note", "%s%s%s", earlier ? earlier : "", earlier ? " " : "",
                    sentence);
}

static void run_tool(struct call *call) {
    const struct tool *tool = call->request.tool;
    struct error err;
    if ((tool->check && tool->check(call->arguments, &err) < 0) ||
        (tool->scope == SCOPE_WRITE && !call->is_announced &&
         audit(call, "started", false, &err) < 0)) {
        call_fail(call, &err);
        return;
    }
    call->is_announced = true;
    tool->run(call);
}

static void on_app_found(void *owner, json_object *entry, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    call->app = json_object_get(entry);
    call->app_id = json_get_text(entry, "id");
    call->is_forwarded = json_get(entry, "peer");
    if (call->is_forwarded)
        forward_call(call);
    else
        run_tool(call);
}

static void find_app(struct call *call) {
    lookup_start(&call->step, call->request.caller, json_get_text(call->arguments, "app"),
                 call->has_searched_afresh, on_app_found, call);
}

static int check_room(const struct call *call, struct error *err) {
    size_t of_key = 0;
    list_each (struct call, other, &call->gateway->calls)
        of_key +=
            text_is(other->request.caller->key->digest.hex, call->request.caller->key->digest.hex);
    if (of_key <= GATEWAY_MAX_CALLS_PER_KEY && call->gateway->calls.count <= GATEWAY_MAX_CALLS)
        return 0;
    return error_set(
        err, ERR_TOO_MANY,
        "at most %d calls can be open at once, and %d for one key; wait for some to end",
        GATEWAY_MAX_CALLS, GATEWAY_MAX_CALLS_PER_KEY);
}

// A key may be revoked, narrowed or expire between a request's headers and the end of its call.
static int check_key(const struct call *call, struct error *err) {
    const struct key *key = keyring_current(&call->gateway->keyring, call->request.caller->key);
    if (!key || (call->app && !key_reaches(key, json_get_text_or(call->app, "app", ""))))
        return error_set(err, ERR_UNAUTHORIZED, "the key was revoked, or has expired");
    return tool_check_scope(call->request.tool, key->scope, err);
}

static void check_keys(void *owner) {
    struct gateway *gateway = owner;
    struct error err;
    list_each (struct call, call, &gateway->calls)
        if (check_key(call, &err) < 0)
            finish(call, &err);
    if (gateway->calls.count)
        timer_start(&gateway->key_check, KEY_CHECK_EVERY, check_keys, gateway);
}

static void note_ignored(struct call *call, const struct buf *names) {
    if (names->length)
        json_set_format(call->result, "warning", "unknown arguments were ignored: %s", names->data);
}

static void begin(void *owner) {
    struct call *call = owner;
    const struct tool *tool = call->request.tool;
    auto_buf ignored = { 0 };
    struct error err;
    if (check_key(call, &err) < 0 || check_room(call, &err) < 0 ||
        !(call->arguments = tool_read_arguments(tool, call->request.arguments, &ignored, &err))) {
        note_ignored(call, &ignored);
        call_fail(call, &err);
        return;
    }
    note_ignored(call, &ignored);
    if (tool == &tool_exec_command && call->request.default_wait &&
        !json_get(call->arguments, "wait_seconds"))
        json_set_int(call->arguments, "wait_seconds", call->request.default_wait);
    if (tool->covers_all_apps && !json_get(call->arguments, "app"))
        run_tool(call);
    else
        find_app(call);
}

void call_start(struct op **slot, const struct call_request *request) {
    struct gateway *gateway = request->caller->gateway;
    struct call *call = xalloc(sizeof *call);
    *call = (struct call){
        .request = *request, .gateway = gateway, .began = timer_now(), .result = json_new_object()
    };
    op_begin(&call->op, slot, on_cancel);
    json_object_get(request->arguments);
    crypto_random_hex(call->id, sizeof call->id);
    list_append(&gateway->calls, &call->node);
    timer_start(&call->step, 0, begin, call);
    if (!gateway->key_check)
        timer_start(&gateway->key_check, KEY_CHECK_EVERY, check_keys, gateway);
}

void calls_end_for_shutdown(struct gateway *gateway) {
    list_each (struct call, call, &gateway->calls) {
        if (call->owns_job)
            call_refuse(call, ERR_UNAVAILABLE,
                        "the gateway is shutting down. Job %s goes on%s; read it with sandbox_job "
                        "when the gateway is back",
                        call->job_id, call->request.channel ? ", with its input cut off" : "");
        else if (call->is_forwarded && call->request.tool->scope == SCOPE_WRITE)
            call_refuse(call, ERR_UNAVAILABLE,
                        "the gateway is shutting down, which cancels this call on its node. Check "
                        "what it had done before you repeat it");
        else
            call_refuse(call, ERR_UNAVAILABLE,
                        "the gateway is shutting down; try again in a moment");
    }
}
