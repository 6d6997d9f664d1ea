#include "gateway/sandbox/session.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/timer.h"

enum { STRIKES_BEFORE_RESTART = 4, MAX_OWED_BYTES = 16384 };
static const double IDLE_SECONDS = 600, DOUBT_SECONDS = 2, PAUSE = 0.05;

static struct metric links_opened = {
    .name = "sidebox_links_opened_total",
    .help = "Links to runners that were opened.",
};

static void sandbox_free(void *owner) {
    struct sandbox *sandbox = owner;
    list_remove(&sandbox->node);
    op_cancel(&sandbox->doubt);
    op_cancel(&sandbox->link);
    op_cancel(&sandbox->work);
    op_cancel(&sandbox->idle);
    blueprint_drop(sandbox->blueprint);
    wire_free(&sandbox->owed_kills);
    free(sandbox->failure);
    free(sandbox);
}

static struct sandbox *find(const struct sandboxes *sandboxes, const char *app_id, enum role role) {
    list_each (struct sandbox, sandbox, &sandboxes->all)
        if (sandbox->role == role && text_is(sandbox->app_id, app_id))
            return sandbox;
    return NULL;
}

const struct sandbox *sandbox_find(const struct sandboxes *sandboxes, const char *app_id) {
    return find(sandboxes, app_id, ROLE_SANDBOX);
}

struct sandbox *sandbox_use(struct sandboxes *sandboxes, const char *app_id, enum role role) {
    struct sandbox *sandbox = find(sandboxes, app_id, role);
    if (!sandbox) {
        sandbox = xalloc(sizeof *sandbox);
        *sandbox = (struct sandbox){ .sandboxes = sandboxes, .role = role };
        snprintf(sandbox->app_id, sizeof sandbox->app_id, "%s", app_id);
        list_append(&sandboxes->all, &sandbox->node);
    }
    sandbox->users++;
    op_cancel(&sandbox->idle);
    return sandbox;
}

void sandbox_release(struct sandbox *sandbox) {
    if (sandbox && !--sandbox->users)
        timer_start(&sandbox->idle, IDLE_SECONDS, sandbox_free, sandbox);
}

bool sandbox_is_ready(const struct sandbox *sandbox) {
    return sandbox->is_linked && sandbox->is_checked && !sandbox->work;
}

static void conclude(struct sandbox *sandbox, const struct error *err) {
    sandbox->is_checked &= !err;
    sandbox->strikes = 0;
    sandbox->restarted = false;
    xreplace(&sandbox->failure, err && err->kind == ERR_UNAVAILABLE ? xstrdup(err->text) : NULL);
    waiters_wake(&sandbox->waiters, err);
}

static void drop_link(struct sandbox *sandbox) {
    op_cancel(&sandbox->doubt);
    op_cancel(&sandbox->link);
    sandbox->is_linked = false;
}

static void run_pass(void *owner);

static void on_link_ready(void *owner) {
    struct sandbox *sandbox = owner;
    sandbox->is_linked = true;
    metric_add(&links_opened, NULL, NULL, 1);
    auto_wire owed = sandbox->owed_kills;
    sandbox->owed_kills = (struct wire_out){ 0 };
    wire_each (id, wire_written(&owed), TAG_JOB) {
        auto_free char *job_id = wire_copy(id);
        sandbox_kill_job(sandbox, job_id);
    }
    conclude(sandbox, NULL);
}

// A link can fail because the sandbox has just died, or another writer is putting the runner in.
// Only repeated failure is worth a restart, which ends every job.
static void on_link_closed(void *owner, enum link_end how, const struct error *cause) {
    struct sandbox *sandbox = owner;
    bool was_linked = sandbox->is_linked;
    drop_link(sandbox);
    log_debug("link closed", "sandbox", sandbox_name(sandbox->app_id, sandbox->role).text, "error",
              cause->text);
    if (was_linked)
        return;
    sandbox->strikes += how == LINK_SILENT || how == LINK_OUTDATED ? STRIKES_BEFORE_RESTART : 1;
    bool is_out = sandbox->strikes >= STRIKES_BEFORE_RESTART;
    if (cause->kind == ERR_FORBIDDEN || (is_out && (sandbox->restarted || how == LINK_UNOPENED))) {
        struct error err;
        error_format(&err, ERR_UNAVAILABLE, "the sandbox cannot be reached: %s%s", cause->text,
                     sandbox->restarted ? ". A restart did not help; try sandbox_reset" : "");
        conclude(sandbox, &err);
        return;
    }
    if (is_out) {
        sandbox->goal = GOAL_RESTART;
        sandbox->restarted = true;
        sandbox->strikes = 0;
    }
    timer_start(&sandbox->work, PAUSE * sandbox->strikes, run_pass, sandbox);
}

static void link_to(struct sandbox *sandbox, json_object *container, struct blueprint *blueprint) {
    blueprint_drop(sandbox->blueprint);
    sandbox->blueprint = blueprint_keep(blueprint);
    mounts_confirm(&blueprint->mounts, container);
    sandbox->account = account_of_sandbox(container);

    auto_free char *start =
        xformat("%s %" PRId64, container_id(container), container_time(container, "StartedAt"));
    struct digest run = crypto_sha256(start, strlen(start));
    if (sandbox->is_linked && text_starts(run.hex, sandbox->run)) {
        conclude(sandbox, NULL);
        return;
    }
    drop_link(sandbox);
    memcpy(sandbox->run, run.hex, sizeof sandbox->run - 1);
    link_open(sandbox->sandboxes->site->docker, &sandbox->link, container_id(container),
              &(struct link_hooks){ on_link_ready, on_link_closed, sandbox });
}

void sandbox_explain_stopped_app(json_object *app, struct error *err) {
    json_object *state = json_get(app, "State");
    enum state now = container_state(app);
    int code = container_exit_code(app);
    auto_free char *how =
        now == STATE_CREATED
            ? xstrdup(code ? "failed to start" : "has not been started")
            : xformat("%s with exit code %d%s",
                      now == STATE_RESTARTING ? "keeps restarting" : "has stopped", code,
                      json_get_bool(state, "OOMKilled") ? ", out of memory" : "");
    error_format(err, ERR_APP_NOT_RUNNING,
                 "%s %s, so it has no sandbox. sandbox_inspect_app, sandbox_read_logs and "
                 "sandbox_read_file still "
                 "work. To change its volumes, call a write tool with rescue: true",
                 container_name(app), how);
}

static void on_pass_done(void *owner, const struct pass_result *result) {
    struct sandbox *sandbox = owner;
    struct error err;
    if (result->outcome == PASS_UNFINISHED && sandbox->waiters.first) {
        run_pass(sandbox);
        return;
    }
    if (result->outcome != PASS_SETTLED) {
        error_format(
            &err,
            result->outcome == PASS_REFUSED && result->err->kind == ERR_FORBIDDEN ? ERR_FORBIDDEN
                                                                                  : ERR_UNAVAILABLE,
            "the app has no sandbox: %s", result->err ? result->err->text : "it is being prepared");
    } else if (!result->look->app || result->look->seen.app == STATE_REMOVING) {
        error_format(&err, ERR_APP_NOT_FOUND,
                     "the app has been removed; sandbox_status lists the others");
    } else if (!sighting_wants_sandbox(&result->look->seen)) {
        sandbox_explain_stopped_app(result->look->app, &err);
    } else {
        link_to(sandbox, result->look->sandbox, result->blueprint);
        return;
    }
    conclude(sandbox, &err);
}

static void run_pass(void *owner) {
    struct sandbox *sandbox = owner;
    sandbox->is_checked = true;
    pass_start(sandbox->sandboxes->site, &sandbox->work,
               &(struct pass_request){ .app_id = sandbox->app_id,
                                       .role = sandbox->role,
                                       .goal = sandbox->goal,
                                       .history = &sandbox->history,
                                       .defers = true,
                                       .needs_blueprint = true,
                                       .done = on_pass_done,
                                       .owner = sandbox });
    sandbox->goal = GOAL_CONVERGE;
}

// Begins an attempt, unless one is under way.
static void attempt(struct sandbox *sandbox) {
    if (!sandbox->work && (!sandbox->link || sandbox->is_linked))
        run_pass(sandbox);
}

void sandbox_prepare(struct sandbox *sandbox, struct op **slot, enum pass_goal goal, op_done *done,
                     void *owner) {
    waiters_join(&sandbox->waiters, slot, done, owner);
    if (goal == GOAL_REPLACE) {
        drop_link(sandbox);
        op_cancel(&sandbox->work);
        sandbox->history = (struct history){ 0 };
        sandbox->goal = goal;
    }
    attempt(sandbox);
}

static void on_doubt_answered(void *owner, const struct link_reply *reply,
                              const struct error *err) {
    if (reply->is_late) {
        drop_link(owner);
        attempt(owner);
    }
}

void sandbox_doubt(struct sandbox *sandbox) {
    if (sandbox->is_linked && !sandbox->doubt)
        link_request(sandbox->link, &sandbox->doubt, WIRE_JOBS, &(struct wire_out){ 0 },
                     DOUBT_SECONDS, on_doubt_answered, sandbox);
}

void sandbox_kill_job(struct sandbox *sandbox, const char *job_id) {
    if (!sandbox->is_linked) {
        if (sandbox->owed_kills.length < MAX_OWED_BYTES)
            wire_put_text(&sandbox->owed_kills, TAG_JOB, job_id);
        attempt(sandbox);
        return;
    }
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, job_id);
    wire_put_number(&fields, TAG_KILL, true);
    wire_put_number(&fields, TAG_DETACH, true);
    link_tell(sandbox->link, WIRE_JOB, &fields);
}

void sandboxes_note_change(struct sandboxes *sandboxes, const char *app_id, bool is_gone) {
    list_each (struct sandbox, sandbox, &sandboxes->all) {
        if (!text_is(sandbox->app_id, app_id))
            continue;
        sandbox->is_checked = false;
        xreplace(&sandbox->failure, NULL);
        if (is_gone && !sandbox->users && !sandbox->work)
            sandbox_free(sandbox);
    }
}

void sandboxes_close(struct sandboxes *sandboxes) {
    list_each (struct sandbox, sandbox, &sandboxes->all)
        sandbox_free(sandbox);
}
