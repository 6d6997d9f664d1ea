#include "gateway/call/call.h"

#include "base/clone_name.h"

void call_succeed(struct call *call) {
    call->owns_job = false;
    call->ended(call, NULL);
}

void call_fail(struct call *call, const struct error *err) {
    call->owns_job = false;
    call->ended(call, err);
}

void call_refuse(struct call *call, enum error_kind kind, const char *format, ...) {
    struct error err;
    va_list values;
    va_start(values, format);
    error_vformat(&err, kind, format, values);
    va_end(values);
    call_fail(call, &err);
}

bool call_failed(struct call *call, const struct error *err) {
    if (err)
        call_fail(call, err);
    return err != NULL;
}

static void drop_state(struct call *call) {
    if (call->free_state)
        TAKE(call->free_state)(call->state);
    free(TAKE(call->state));
}

void *call_new_state(struct call *call, size_t size, void (*clear)(void *state)) {
    drop_state(call);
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

void call_set_progress(struct call *call, const char *words) {
    xreplace(&call->progress, xstrdup(words));
}

void call_turn_to(struct call *call, json_object *entry) {
    struct app_entry app = entry_of(entry), *before = call->app;
    session_release(TAKE(call->session));
    call->app = entry_copy(&app);
    call->app_id = app.id;
    entry_free(before);
}

void call_use_session(struct call *call, enum role role) {
    assert(call->services.sessions); // the tool lacks USES_SANDBOX
    struct session *before = call->session;
    call->session = session_use(call->services.sessions, call->app_id, role);
    session_release(before);
}

enum role call_asked_role(const struct call *call) {
    enum role role;
    if (call->tool->points_to && call->app &&
        call->tool->points_to(call->arguments, call->app, &role))
        return role;
    if (!text_is(json_get_text_or(call->arguments, argument_in.name, "sandbox"), "sandbox"))
        return ROLE_DEBUGGER;
    return json_get_bool(call->arguments, argument_rescue.name) ? ROLE_RESCUE : ROLE_SANDBOX;
}

bool call_is_in_app(const struct call *call) {
    return text_is(json_get_text(call->arguments, argument_in.name), "app");
}

enum scope call_scope(const struct call *call) {
    enum scope scope = call->tool->scope;
    if (call->app && !clone_id_of(call->app->name))
        scope = MAX(scope, call->tool->scope_beyond_clones);
    return roles[call_asked_role(call)].joins_processes ? MAX(scope, SCOPE_OPERATE) : scope;
}

void call_prepare_sandbox(struct call *call, struct prepare_request request) {
    if (!call->session)
        call_use_session(call, call_asked_role(call));
    request.owner = call;
    request.is_patient = call->stream && !request.is_optional;
    prepare_start(call->session, &call->step, &request);
}

void call_ask(struct call *call, enum wire_type type, struct wire_out *fields, double seconds,
              link_done *done) {
    session_ask(call->session, call->caller->key->name, &call->step, type, fields, seconds, done,
                call);
}

static void on_sandbox_ready(void *owner, const struct error *err) {
    struct call *call = owner;
    if (!call_failed(call, err))
        call->tool->run(call);
}

void call_run(struct call *call) {
    const struct tool *tool = call->tool;
    if (tool->needs_sandbox)
        call_use_session(call, call_asked_role(call));
    if (tool->needs_sandbox && !session_is_ready(call->session))
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_sandbox_ready });
    else
        tool->run(call);
}

void call_clear(struct call *call) {
    if (call->owns_job)
        session_kill_job(call->session, call->job_id);
    call->owns_job = false;
    job_release(TAKE(call->job));
    op_cancel(&call->step);
    op_cancel(&call->timer);
    op_cancel(&call->companion);
    drop_state(call);
    json_drop(&call->memory);
    json_drop(&call->scratch);
    free(TAKE(call->progress));
    session_release(TAKE(call->session));
}
