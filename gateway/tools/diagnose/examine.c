// The first round: an app's state, resources, ports and dependencies.
#include "gateway/sandbox/report.h"
#include "gateway/tools/app/survey.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/dependency_probe.h"
#include "gateway/tools/diagnose/subject.h"
#include "gateway/tools/disclosure.h"
#include "gateway/tools/observe.h"
#include "reconcile/gather.h"

enum { RUNNER_SECONDS = 5 };

// The runner is asked these side by side.
struct examination {
    struct op *listeners, *probes[DEPENDENCIES_MAX];
    int open_questions;
};

static void examination_clear(void *state) {
    struct examination *examination = state;
    op_cancel(&examination->listeners);
    for (size_t i = 0; i < DEPENDENCIES_MAX; i++)
        op_cancel(&examination->probes[i]);
}

static void on_answered(void *owner, const struct error *unused) {
    struct call *call = owner;
    if (!--((struct examination *)call->state)->open_questions)
        call_succeed(call);
}

static void on_listeners(void *owner, const struct link_reply *reply, const struct error *err) {
    struct subject *subject = subject_of(owner);
    subject->seen.listeners = err ? NULL : report_listeners(reply->fields);
    subject_note_gap(subject, "its ports", err);
    subject->is_unsure |= err && subject->check;
    on_answered(owner, NULL);
}

static void ask_network(void *owner, const struct error *err) {
    static const struct error apart = { ERR_FORBIDDEN, "the sandbox is not in the app's network" };
    struct call *call = owner;
    struct examination *examination = call_new_state(call, sizeof *examination, examination_clear);
    const struct observations *seen = &subject_of(call)->seen;
    examination->open_questions = 1;
    if (err || call->session->blueprint->spec.no_network) {
        on_listeners(call, NULL, err ? err : &apart);
        return;
    }
    struct op **slot = examination->probes;
    json_each (dependency, seen->dependencies) {
        if (json_get_bool(dependency, "is_local"))
            continue;
        examination->open_questions++;
        dependency_probe_start(call, slot++, dependency, seen->neighbours, on_answered, call);
    }
    auto_wire none = { 0 };
    session_ask(call->session, call->caller->key->name, &examination->listeners, WIRE_LISTENERS,
                &none, RUNNER_SECONDS, on_listeners, call);
}

// Without a debugger, the sandbox still has the app's network.
static void on_surveyed(struct call *call, json_object *usage, const struct error *err) {
    struct subject *subject = subject_of(call);
    subject->seen.usage = json_object_get(usage);
    subject_note_gap(subject, "its resources and files", err);
    if (err)
        call_use_session(call, ROLE_SANDBOX);
    call_prepare_sandbox(call,
                         (struct prepare_request){ .is_optional = true, .done = ask_network });
}

static bool has_writable_mount(const struct blueprint *blueprint) {
    for (size_t i = 0; i < blueprint->mounts.count; i++)
        if (blueprint->mounts.items[i].target && !blueprint->mounts.items[i].read_only)
            return true;
    return false;
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *unused) {
    struct call *call = owner;
    struct subject *subject = subject_of(call);
    struct observations *seen = &subject->seen;
    seen->may_control = disclosure_may_enter(call, blueprint);
    seen->may_configure =
        seen->may_control && call->caller->key->scope >= SCOPE_DEPLOY && !call->app->is_task;
    seen->may_rescue =
        call->caller->key->scope >= SCOPE_WRITE && blueprint && has_writable_mount(blueprint);
    seen->may_write = seen->may_rescue || seen->may_control;
    subject->refuses_requests = !blueprint || text_is(blueprint->spec.check, "none");
    subject->check = subject->refuses_requests ? NULL : xstrdup(blueprint->spec.check);
    if (container_state(seen->app) == STATE_RUNNING && subject->is_deep)
        survey_start(call, seen->app, SURVEY_CHANGES, on_surveyed);
    else
        call_succeed(call);
}

static void on_app(struct call *call, json_object *app) {
    struct observations *seen = &subject_of(call)->seen;
    seen->app = json_object_get(app);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct session *session = session_find(call->services.sessions, call->app_id, role);
        seen->commanded_at = MAX(seen->commanded_at, session ? session->commanded_at : 0);
    }
    masker_learn(&seen->masker, app);
    seen->dependencies = dependencies_find(app, &seen->masker);
    gather_for_reading(call->services.site, &call->step, app, ROLE_SANDBOX, on_gathered, call);
}

static void examine_run(struct call *call) {
    inspect_start(call, on_app);
}

const struct tool tool_examine = { .name = "examine", .scope = SCOPE_READ, .run = examine_run };
