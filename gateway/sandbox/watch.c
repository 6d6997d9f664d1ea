#include "gateway/sandbox/watch.h"

#include <signal.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "gateway/sandbox/prepare.h"

static const double LASTING = 0.5, LONGEST_HOLD_UP = 3, ANSWER_SECONDS = 5, RETRY_AFTER = 30;

struct watch {
    struct op op;
    struct session *sandbox, *visitor;
    struct op *step, *hold_up;
    struct wire_out invitation;
    bool has_visited;
};

static void watch_free(struct op *op) {
    struct watch *watch = CONTAINER_OF(op, struct watch, op);
    op_cancel(&watch->step);
    op_cancel(&watch->hold_up);
    session_release(watch->visitor);
    wire_free(&watch->invitation);
    free(watch);
}

static void release_waiters(void *owner) {
    waiters_wake(&((struct session *)owner)->watch_waiters, NULL);
}

static void watch_end(struct watch *watch, const struct error *err) {
    struct session *sandbox = watch->sandbox;
    if (err)
        log_debug("no early notice of the app's end", "sandbox",
                  sandbox_name(sandbox->app_id, sandbox->role).text, "error", err->text);
    sandbox->is_watched = !err;
    op_cancel(watch->op.slot);
    release_waiters(sandbox);
}

static void invite(struct watch *watch);

static void on_visited(void *owner, const struct link_reply *reply, const struct error *err) {
    struct watch *watch = owner;
    watch->has_visited = true;
    invite(watch); // only the sandbox knows whether the pidfd came
}

static void on_visitor_ready(void *owner, const struct error *err) {
    struct watch *watch = owner;
    if (err)
        watch_end(watch, err);
    else
        link_request(watch->visitor->link, &watch->step, WIRE_VISIT, &watch->invitation,
                     ANSWER_SECONDS, on_visited, watch);
}

static void on_invitation(void *owner, const struct link_reply *reply, const struct error *err) {
    struct watch *watch = owner;
    if (err || wire_number(reply->fields, TAG_WATCHING)) {
        watch_end(watch, err);
    } else if (watch->has_visited) {
        watch_end(watch, &(struct error){ ERR_UNAVAILABLE, "the visitor brought no pidfd" });
    } else {
        struct wire_view name = wire_get(reply->fields, TAG_NAME),
                         password = wire_get(reply->fields, TAG_DATA);
        wire_put(&watch->invitation, TAG_NAME, name.data, name.length);
        wire_put(&watch->invitation, TAG_DATA, password.data, password.length);
        watch->visitor =
            session_use(watch->sandbox->sessions, watch->sandbox->app_id, ROLE_VISITOR);
        prepare_start(watch->visitor, &watch->step,
                      &(struct prepare_request){ .done = on_visitor_ready, .owner = watch });
    }
}

static void invite(struct watch *watch) {
    link_request(watch->sandbox->link, &watch->step, WIRE_WATCH, &(struct wire_out){ 0 },
                 ANSWER_SECONDS, on_invitation, watch);
}

// The kernel itself ends a debugger's jobs in time, and the others have no connections.
static const double LONGEST_WIND_UP = 0.5;

static bool needs_notice(const struct session *session) {
    return session->role == ROLE_SANDBOX && !session->is_watched && link_is_ready(session->link) &&
           !session->blueprint->spec.no_network;
}

void watch_begin(struct session *session) {
    if (!needs_notice(session) || session->watching ||
        (session->watch_tried_at > 0 && timer_now() - session->watch_tried_at < RETRY_AFTER))
        return;
    session->watch_tried_at = timer_now();
    if (!session->blueprint->allows_visitor)
        return;
    struct watch *watch = xalloc(sizeof *watch);
    watch->sandbox = session;
    op_begin(&watch->op, &session->watching, watch_free);
    timer_start(&watch->hold_up, LONGEST_HOLD_UP, release_waiters, session);
    invite(watch);
}

static void on_lasting(void *owner) {
    watch_begin(owner);
}

void watch_when_lasting(struct session *session, struct op **slot) {
    if (needs_notice(session))
        timer_start(slot, LASTING, on_lasting, session);
}

void watch_await(struct session *session, struct op **slot, op_done *done, void *owner) {
    watch_begin(session);
    waiters_join(&session->watch_waiters, slot, done, owner);
    if (!session->watching || !OP_AS(struct watch, session->watching, watch_free)->hold_up)
        timer_start(&session->watch_over, 0, release_waiters, session);
}

// Lends the session if this signal begins the stop of the app's run that it belongs to.
static struct session *find_stopping(struct sessions *sessions, const char *app_id, enum role role,
                                     int signal, int64_t time) {
    struct session *session = session_find(sessions, app_id, role);
    return session && link_is_ready(session->link) && time > session->started &&
                   (signal == SIGKILL || signal == session->blueprint->stop_signal)
               ? session
               : NULL;
}

// An app may wait for every process among its own to end, and the debugger is one of those.
static void on_wound_up(void *owner, const struct error *unused) {
    struct session *session = owner;
    if (link_is_ready(session->link))
        link_tell(session->link, WIRE_LEAVE, &(struct wire_out){ 0 });
}

void watch_note_signal(struct sessions *sessions, const char *app_id, int signal, int64_t time) {
    const struct session *sandbox = find_stopping(sessions, app_id, ROLE_SANDBOX, signal, time);
    if (sandbox && needs_notice(sandbox))
        link_tell(sandbox->link, WIRE_LEAVE, &(struct wire_out){ 0 });
    struct session *debugger = find_stopping(sessions, app_id, ROLE_DEBUGGER, signal, time);
    if (debugger && !debugger->watching)
        sessions->wind_up(debugger, &debugger->watching, LONGEST_WIND_UP, on_wound_up, debugger);
}
