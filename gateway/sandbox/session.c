#include "gateway/sandbox/session.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "common/wire/vm.h"
#include "reconcile/plan/binds.h"

// A machine's host gives up on a guest by itself, and can say why.
enum { HELLO_SECONDS = 5, VM_HELLO_SECONDS = VM_KVM_BOOT_SECONDS + VM_BOOT_SECONDS + 30 };
enum { STRIKES_BEFORE_RESTART = 4, MAX_OWED_BYTES = 16384 };
static const double IDLE_SECONDS = 600, LIVENESS_SECONDS = 2, ANSWER_GRACE = 5, PAUSE = 0.05,
                    HOPELESS_SECONDS = 30;

static struct metric links_opened = {
    .name = "sidebox_links_opened_total",
    .help = "Links to runners that were opened.",
};

static void session_free(void *owner) {
    struct session *session = owner;
    list_remove(&session->node);
    op_cancel(&session->liveness_check);
    op_cancel(&session->link);
    op_cancel(&session->work);
    op_cancel(&session->tidying);
    op_cancel(&session->collector);
    op_cancel(&session->watching);
    op_cancel(&session->watch_over);
    op_cancel(&session->idle);
    blueprint_drop(session->blueprint);
    wire_free(&session->owed_kills);
    wire_free(&session->pins);
    free(session->failure);
    free(session->refusal);
    free(session);
}

struct session *session_find(const struct sessions *sessions, const char *app_id, enum role role) {
    list_each (struct session, session, &sessions->all)
        if (session->role == role && text_is(session->app_id, app_id))
            return session;
    return NULL;
}

struct session *session_use(struct sessions *sessions, const char *app_id, enum role role) {
    struct session *session = session_find(sessions, app_id, role);
    if (!session) {
        session = xalloc(sizeof *session);
        *session = (struct session){ .sessions = sessions, .role = role };
        snprintf(session->app_id, sizeof session->app_id, "%s", app_id);
        list_append(&sessions->all, &session->node);
    }
    session->users++;
    op_cancel(&session->idle);
    return session;
}

// A link is kept while it is the only way to end jobs before their app stops.
static void on_idle(void *owner) {
    struct session *session = owner;
    bool is_needed = session->watch_tried_at > 0 && !session->is_watched;
    if (is_needed && link_is_ready(session->link))
        timer_start(&session->idle, IDLE_SECONDS, on_idle, session);
    else
        session_free(session);
}

void session_release(struct session *session) {
    if (session && !--session->users)
        timer_start(&session->idle, IDLE_SECONDS, on_idle, session);
}

// The app can swap a source at any time, and nothing enters it while one is swapped.
bool session_is_ready(const struct session *session) {
    return session->state == SESSION_READY &&
           !(session->has_exposed_bind && roles[session->role].joins_processes);
}

int session_check_hope(const struct session *session, struct error *err) {
    if (session->refusal)
        return error_set(err, ERR_FORBIDDEN, "%s", session->refusal);
    if (session->failure && timer_now() - session->failed_at < HOPELESS_SECONDS)
        return error_set(err, ERR_UNAVAILABLE, "%s", session->failure);
    if (session->awaits_image)
        return error_set(err, ERR_UNAVAILABLE, "the %s's image is being pulled or built",
                         roles[session->role].noun);
    return 0;
}

static void enter(struct session *session, enum session_state state) {
    static const char *const names[] = {
        [SESSION_UNCHECKED] = "unchecked", [SESSION_CHECKING] = "checking",
        [SESSION_LINKING] = "linking",     [SESSION_RETRYING] = "retrying",
        [SESSION_VERIFYING] = "verifying", [SESSION_READY] = "ready",
    };
    if (state != session->state)
        log_debug("session changed", "sandbox", sandbox_name(session->app_id, session->role).text,
                  "from", names[session->state], "to", names[state]);
    session->state = state;
}

static void session_settle(struct session *session, const struct error *err) {
    bool is_about_binds = session->state == SESSION_VERIFYING; // which can be repaired
    enter(session, err || session->has_changed ? SESSION_UNCHECKED : SESSION_READY);
    session->strikes = 0;
    session->restarted = false;
    xreplace(&session->failure, err && err->kind == ERR_UNAVAILABLE ? xstrdup(err->text) : NULL);
    session->failed_at = timer_now();
    xreplace(&session->refusal,
             err && err->kind == ERR_FORBIDDEN && !is_about_binds ? xstrdup(err->text) : NULL);
    waiters_wake(&session->waiters, err);
}

static void drop_link(struct session *session) {
    op_cancel(&session->liveness_check);
    op_cancel(&session->link);
    if (session->state == SESSION_READY)
        enter(session, SESSION_UNCHECKED);
}

static void run_pass(void *owner);
static void check_liveness(void *owner);

static void on_verified(void *owner, bool has_exposed, const struct error *err) {
    struct session *session = owner;
    if (!link_is_ready(session->link)) {
        run_pass(session);
        return;
    }
    session->has_exposed_bind = has_exposed;
    session->has_sound_mounts |= !err;
    wire_free(&session->pins);
    binds_write_pins(session->sessions->host_binds.all, &session->blueprint->mounts,
                     roles[session->role].joins_processes, &session->pins);
    session_settle(session, err);
}

static void verify(struct session *session) {
    const struct role_traits *role = &roles[session->role];
    if (role->only_visits || role->only_scouts ||
        !mounts_have_host_path(&session->blueprint->mounts)) {
        session_settle(session, NULL);
        return;
    }
    enter(session, SESSION_VERIFYING);
    session->sessions->check_binds(session, &session->work, on_verified);
}

static void on_link_ready(void *owner, struct wire_view hello) {
    struct session *session = owner;
    const struct spec *spec = &session->blueprint->spec;
    session->gap = (enum wire_gap)wire_count(hello, TAG_GAP, GAP_COUNT - 1);
    if (!spec->runtime && !spec->is_vm)
        session->sessions->host_gap = session->gap;
    session->unproven_starts = 0;
    metric_add(&links_opened, NULL, NULL, 1);
    if (session->sessions->linked)
        session->sessions->linked(session->sessions, session);
    auto_wire owed = session->owed_kills;
    session->owed_kills = (struct wire_out){ 0 };
    wire_each (id, wire_written(&owed), TAG_JOB) {
        auto_free char *job_id = wire_copy(id);
        session_kill_job(session, job_id);
    }
    verify(session);
}

// A link can fail because the sandbox has just died, or another writer is putting the runner in.
// Only repeated failure is worth a restart, which ends every job.
static void on_link_closed(void *owner, enum link_end how, const struct error *cause) {
    struct session *session = owner;
    bool was_linked = session->state != SESSION_LINKING;
    drop_link(session);
    log_debug("link closed", "sandbox", sandbox_name(session->app_id, session->role).text, "error",
              cause->text);
    if (was_linked)
        return;
    session->strikes +=
        how == LINK_SILENT || how == LINK_OTHER_VERSION ? STRIKES_BEFORE_RESTART : 1;
    bool is_out = session->strikes >= STRIKES_BEFORE_RESTART;
    if (cause->kind == ERR_FORBIDDEN || (is_out && (session->restarted || how == LINK_UNOPENED))) {
        struct error err;
        error_format(&err, ERR_UNAVAILABLE, "the %s cannot be reached: %s%s",
                     roles[session->role].noun, cause->text,
                     session->restarted && how != LINK_OTHER_VERSION
                         ? ". A restart did not help; try sandbox_reset"
                         : "");
        session_settle(session, &err);
        return;
    }
    if (is_out) {
        session->goal = GOAL_RESTART;
        session->restarted = true;
        session->strikes = 0;
    }
    enter(session, SESSION_RETRYING);
    timer_start(&session->work, PAUSE * session->strikes, run_pass, session);
}

static void link_to(struct session *session, json_object *container, struct blueprint *blueprint) {
    blueprint_drop(session->blueprint);
    session->blueprint = blueprint_keep(blueprint);
    if (!roles[session->role].joins_processes)
        blueprint_confirm(blueprint, container);
    session->account = blueprint_account_in(container);
    const char *home = account_find_home(container);
    snprintf(session->home, sizeof session->home, "%s", home ? home : "/root");

    auto_free char *start =
        xformat("%s %" PRId64, container_id(container), container_time(container, "StartedAt"));
    struct digest run = crypto_sha256(start, strlen(start));
    if (link_is_ready(session->link) && text_starts(run.hex, session->run)) {
        verify(session);
        return;
    }
    drop_link(session);
    enter(session, SESSION_LINKING);
    if (!text_starts(run.hex, session->run) || !*session->run) {
        session->is_watched = session->has_sound_mounts = false;
        session->app_user_until = 0;
        session->watch_tried_at = 0;
        session->started = container_time(container, "StartedAt");
    }
    memcpy(session->run, run.hex, sizeof session->run - 1);
    link_open(&transport_exec, session->sessions->site->docker, &session->link,
              container_id(container),
              vm_is_hosted_by(container) ? VM_HELLO_SECONDS : HELLO_SECONDS,
              &(struct link_hooks){ on_link_ready, check_liveness, on_link_closed, session });
}

void session_explain_stopped_app(json_object *app, enum role role, struct error *err) {
    json_object *state = json_get(app, "State");
    enum state now = container_state(app);
    int code = container_exit_code(app);
    auto_free char *how =
        now == STATE_CREATED
            ? xstrdup(code ? "failed to start" : "has not been started")
            : xformat("%s with exit code %d%s",
                      now == STATE_RESTARTING ? "keeps restarting" : "has stopped", code,
                      json_get_bool(state, "OOMKilled") ? ", out of memory" : "");
    error_format(err, ERR_APP_NOT_RUNNING, "%s %s, so it has no %s", container_name(app), how,
                 roles[role].noun);
    err->advice = ADVICE_USE_RESCUE;
}

static void on_pass_done(void *owner, const struct pass_result *result) {
    struct session *session = owner;
    struct error err;
    session->awaits_image = false;
    // The failed links were to another container, and the pass counts those.
    if (result->started && roles[session->role].is_on_demand)
        session->strikes = 0;
    session->is_ruled_out =
        result->outcome == PASS_REFUSED ||
        (result->observation && observed_app_is_gone(&result->observation->seen));
    if (result->outcome == PASS_UNFINISHED && session->waiters.first) {
        run_pass(session);
        return;
    }
    if (result->outcome != PASS_SETTLED) {
        error_format(&err,
                     result->outcome == PASS_REFUSED && result->err->kind == ERR_FORBIDDEN
                         ? ERR_FORBIDDEN
                         : ERR_UNAVAILABLE,
                     "the app has no %s: %s", roles[session->role].noun,
                     result->err ? result->err->text : "it is being prepared");
    } else if (!result->observation->app || result->observation->seen.app == STATE_REMOVING) {
        error_format(&err, ERR_APP_NOT_FOUND, "the app has been removed");
        err.advice = ADVICE_LIST_APPS;
    } else if (!observed_wants_sandbox(&result->observation->seen)) {
        session_explain_stopped_app(result->observation->app, session->role, &err);
    } else {
        link_to(session, result->observation->sandbox, result->blueprint);
        return;
    }
    session_settle(session, &err);
}

static void on_parked(void *owner) {
    ((struct session *)owner)->awaits_image = true;
}

static void run_pass(void *owner) {
    struct session *session = owner;
    session->has_changed = false;
    enter(session, SESSION_CHECKING);
    pass_start(session->sessions->site, &session->work,
               &(struct pass_request){ .app_id = session->app_id,
                                       .role = session->role,
                                       .goal = session->goal,
                                       .unproven_starts = roles[session->role].is_on_demand
                                                              ? &session->unproven_starts
                                                              : NULL,
                                       .attempts = &session->attempts,
                                       .defers = true,
                                       .needs_blueprint = true,
                                       .parked = on_parked,
                                       .done = on_pass_done,
                                       .owner = session });
    session->goal = GOAL_CONVERGE;
}

// Begins an attempt, unless one is under way.
static void attempt(struct session *session) {
    if (session->state == SESSION_UNCHECKED || session->state == SESSION_READY)
        run_pass(session);
}

void session_prepare(struct session *session, struct op **slot, enum pass_goal goal, op_done *done,
                     void *owner) {
    waiters_join(&session->waiters, slot, done, owner);
    if (goal == GOAL_CONVERGE) {
        attempt(session);
        return;
    }
    drop_link(session);
    session->attempts = (struct attempts){ 0 };
    session->goal = goal;
    run_pass(session);
}

static void on_liveness_checked(void *owner, const struct link_reply *reply,
                                const struct error *err) {
    if (reply->is_late) {
        drop_link(owner);
        attempt(owner);
    }
}

// A request went unanswered. If the link is mute it is opened anew, which may restart the sandbox.
static void check_liveness(void *owner) {
    struct session *session = owner;
    if (!session->liveness_check)
        link_request(session->link, &session->liveness_check, WIRE_JOBS, &(struct wire_out){ 0 },
                     LIVENESS_SECONDS, on_liveness_checked, session);
}

void session_ask(struct session *session, const char *key, struct op **slot, enum wire_type type,
                 struct wire_out *fields, double seconds, link_done *done, void *owner) {
    wire_put_number(fields, TAG_TIMEOUT_MS, (int64_t)(seconds * 1000));
    wire_put_text(fields, TAG_OWNER, key);
    link_request(session->link, slot, type, fields, seconds + ANSWER_GRACE, done, owner);
}

void session_kill_job(struct session *session, const char *job_id) {
    if (!link_is_ready(session->link)) {
        if (session->owed_kills.length < MAX_OWED_BYTES)
            wire_put_text(&session->owed_kills, TAG_JOB, job_id);
        attempt(session);
        return;
    }
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, job_id);
    wire_put_number(&fields, TAG_KILL, true);
    wire_put_number(&fields, TAG_DETACH, true);
    link_tell(session->link, WIRE_JOB, &fields);
}

void sessions_note_change(struct sessions *sessions, const char *app_id, bool is_gone) {
    list_each (struct session, session, &sessions->all) {
        if (!text_is(session->app_id, app_id))
            continue;
        session->has_changed = true;
        if (session->state == SESSION_READY)
            enter(session, SESSION_UNCHECKED);
        xreplace(&session->failure, NULL);
        if (is_gone && !session->users && !session->work)
            session_free(session);
    }
}

void sessions_note_creation(struct sessions *sessions) {
    host_binds_note_creation(&sessions->host_binds);
    list_each (struct session, session, &sessions->all) {
        if (!session->blueprint || !mounts_have_host_path(&session->blueprint->mounts))
            continue;
        session->has_changed = true;
        if (session->state == SESSION_READY)
            enter(session, SESSION_UNCHECKED);
    }
}

static void on_tidied(void *owner, const struct pass_result *result) {
}

void sessions_tidy(struct sessions *sessions, const char *app_id, enum role role) {
    struct session *session = session_use(sessions, app_id, role);
    drop_link(session);
    pass_start(sessions->site, &session->tidying,
               &(struct pass_request){ session->app_id, NULL, role, GOAL_TIDY,
                                       &session->tidy_attempts, .done = on_tidied });
    session_release(session);
}

void sessions_close(struct sessions *sessions) {
    // These two can hold another session.
    list_each (struct session, session, &sessions->all) {
        op_cancel(&session->watching);
        op_cancel(&session->work);
    }
    list_each (struct session, session, &sessions->all)
        session_free(session);
    host_binds_close(&sessions->host_binds);
}
