#include "reconcile/pass.h"

#include <stdio.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "base/units.h"
#include "common/wire/paths.h"
#include "common/wire/vm.h"
#include "reconcile/image_search.h"
#include "reconcile/images.h"
#include "reconcile/plan/platform.h"
#include "reconcile/steps.h"
#include "reconcile/vm_report.h"

enum { MAX_WRITES = 24, MAX_ERRORS = 3, MAX_WAITS = 40 };
static const double PAUSE = 0.05, DEFERENCE = 2;

static const struct wording {
    const char *action, *done;
} wordings[] = {
    [STEP_REMOVE] = { "remove", "sandbox removed" },
    [STEP_KILL] = { "kill", "sandbox stopped" },
    [STEP_CREATE] = { "create", "sandbox created" },
    [STEP_START] = { "start", "sandbox started" },
    [STEP_RESTART] = { "restart", "sandbox stopped" },
    [STEP_REPLACE] = { "replace", "sandbox removed" },
};

static struct metric steps_taken = {
    .name = "sidebox_steps_total",
    .help = "Writes to the Engine, by action and result.",
    .labels = { "action", "result" },
};

struct pass {
    struct op op;
    const struct site *site;
    struct pass_request request;
    char app_id[ID_LENGTH + 1];
    char *app_name;
    struct op *step;
    struct observation observation;
    bool has_observation, is_unobserved, has_image, started, check_join, was_unanswered;
    struct blueprint *blueprint;
    struct decision decision;
    double step_began, defer_until;
    int writes, errors, waits;
    struct error last_error;
    struct error guest_error;
};

static void pass_free(struct op *op) {
    struct pass *pass = CONTAINER_OF(op, struct pass, op);
    op_cancel(&pass->step);
    observation_keep(&pass->observation, NULL);
    blueprint_drop(pass->blueprint);
    free(pass->app_name);
    free(pass);
}

static void pass_finish(struct pass *pass, enum pass_outcome outcome, const struct error *err) {
    op_end(&pass->op);
    pass->request.done(
        pass->request.owner,
        &(struct pass_result){ outcome, err, pass->has_observation ? &pass->observation : NULL,
                               pass->blueprint, pass->is_unobserved, pass->started });
    op_free(&pass->op);
}

static void log_step(const struct pass *pass, const char *message, const char *action,
                     const char *took) {
    log_info(message, "app", pass->app_name, "sandbox",
             sandbox_name(pass->app_id, pass->request.role).text, "action", action, "reason",
             pass->decision.reason, "took", took);
}

static void observe_again(void *owner);

static void wait_for_other_writer(struct pass *pass, const struct error *if_too_long) {
    if (++pass->waits > MAX_WAITS)
        pass_finish(pass, PASS_STALLED, if_too_long);
    else
        timer_start(&pass->step, PAUSE, observe_again, pass);
}

static void on_image(void *owner, const struct error *err) {
    struct pass *pass = owner;
    pass->has_image = !err;
    if (err)
        pass_finish(pass, err->kind == ERR_DISCONNECTED ? PASS_STALLED : PASS_FAILED, err);
    else if (pass->decision.step == STEP_REPLACE)
        observe_again(pass);
    else
        pass_finish(pass, PASS_UNFINISHED, NULL);
}

static void wait_for_image(struct pass *pass) {
    image_ensure(pass->site, &pass->step, blueprint_image(pass->blueprint), on_image, pass);
    if (pass->request.parked)
        pass->request.parked(pass->request.owner);
}

// A write that raced the app fails with any status at all, so the next inspect decides.
static void note_failure(struct pass *pass, const struct error *err) {
    enum step step = pass->decision.step;
    error_format(&pass->last_error, err->kind, "cannot %s the %s: %s", wordings[step].action,
                 roles[pass->request.role].noun, err->text);
    log_debug("step failed", "app", pass->app_name, "error", pass->last_error.text);
    // What made it fail may also have ruled a sandbox out, and then this one must not be replaced.
    blueprint_drop(TAKE(pass->blueprint));
    // An Engine that is otherwise well can sit on one request until that is given up.
    bool is_unanswered = err->kind == ERR_DISCONNECTED;
    bool is_hopeless = is_unanswered ? pass->was_unanswered : err->kind == ERR_FORBIDDEN;
    bool lost_race = err->kind == ERR_CONFLICT || err->kind == ERR_NOT_FOUND;
    pass->was_unanswered |= is_unanswered;
    if (step == STEP_START && !is_unanswered && !is_hopeless && !lost_race)
        timer_start(&pass->step, PAUSE * ++pass->request.attempts->failures, observe_again, pass);
    else if (lost_race)
        wait_for_other_writer(pass, &pass->last_error);
    else if (is_hopeless || ++pass->errors >= MAX_ERRORS)
        pass_finish(pass, PASS_STALLED, &pass->last_error);
    else
        timer_start(&pass->step, PAUSE * pass->errors, observe_again, pass);
}

static void note_success(struct pass *pass) {
    struct attempts *attempts = pass->request.attempts;
    enum step step = pass->decision.step;
    log_step(pass, wordings[step].done, wordings[step].action,
             units_format_duration(timer_now() - pass->step_began).text);
    pass->started |= step == STEP_START;
    if (step == STEP_START && pass->request.unproven_starts)
        ++*pass->request.unproven_starts;
    attempts->was_running = false;
    if (step == STEP_REPLACE && pass->request.goal == GOAL_CONVERGE)
        *attempts = (struct attempts){ .app_started = attempts->app_started, .replaced = true };
    if (pass->request.goal != GOAL_TIDY)
        pass->request.goal = GOAL_CONVERGE;
    pass->writes++;
    observe_again(pass);
}

static void on_written(void *owner, const struct error *err) {
    struct pass *pass = owner;
    if (err && err->kind == ERR_NOT_FOUND && pass->decision.step == STEP_CREATE) {
        wait_for_image(pass);
        return;
    }
    metric_add(&steps_taken, wordings[pass->decision.step].action, err ? "failed" : "done", 1);
    if (err)
        note_failure(pass, err);
    else
        note_success(pass);
}

static int64_t app_pid_for(const struct pass *pass) {
    json_object *app = pass->observation.app;
    if (!roles[pass->request.role].joins_processes)
        return 0;
    return text_is(json_get_text(json_get(app, "HostConfig"), "PidMode"), "host")
               ? json_get_int(json_get(app, "State"), "Pid")
               : 1;
}

static void start_sandbox(struct pass *pass) {
    // Only on a first try: an app may have an address on record and none in its namespace.
    bool expects_address =
        container_has_address(pass->observation.app) && !pass->request.attempts->failures &&
        text_starts(container_network_mode(pass->observation.sandbox), "container:");
    pass->check_join = true;
    step_start(pass->site, &pass->step, pass->observation.sandbox,
               &(struct payload){ expects_address, app_pid_for(pass) }, on_written, pass);
}

static void give_up_starting(struct pass *pass) {
    const struct role_traits *role = &roles[pass->request.role];
    const char *profile =
        role->joins_processes ? container_own_profile(pass->observation.app) : NULL;
    struct error err;
    if (profile && !text_is(profile, "unconfined"))
        error_format(&err, ERR_UNAVAILABLE,
                     "it keeps exiting at once. It runs under the app's AppArmor profile %.200s, "
                     "which must let it run " PATH_RUNNER " and write in " PATH_RUN,
                     profile);
    else
        error_format(
            &err, ERR_UNAVAILABLE,
            "it keeps exiting at once. Check its image, and that sandbox.memory is enough");
    *pass->request.unproven_starts = 0;
    pass_finish(pass, PASS_FAILED, &err);
}

static void write_step(struct pass *pass) {
    const int *unproven = pass->request.unproven_starts;
    enum step step = pass->decision.step;
    pass->step_began = timer_now();
    if (pass->request.dry_run) {
        log_step(pass, "dry run: step not taken", wordings[step].action, NULL);
        pass_finish(pass, PASS_SETTLED, NULL);
    } else if (pass->writes >= MAX_WRITES) {
        pass_finish(pass, PASS_UNFINISHED, NULL);
    } else if (step == STEP_REPLACE && pass->request.goal == GOAL_CONVERGE && !pass->has_image) {
        wait_for_image(pass); // or its files would go, and no other could be made
    } else if (step == STEP_CREATE && unproven && *unproven >= DECIDE_MAX_FAILURES) {
        give_up_starting(pass);
    } else if (step == STEP_CREATE) {
        step_create(pass->site, &pass->step, pass->blueprint, pass->observation.app, on_written,
                    pass);
    } else if (step == STEP_START) {
        start_sandbox(pass);
    } else if (step == STEP_KILL || step == STEP_RESTART) {
        pass->request.attempts->counted_exit = pass->observation.seen.sandbox_started;
        step_kill(pass->site, &pass->step, pass->observation.sandbox, on_written, pass);
    } else {
        step_remove(pass->site, &pass->step, pass->observation.sandbox, on_written, pass);
    }
}

static void back_off(struct pass *pass) {
    struct error err = pass->last_error;
    if (!err.kind)
        err = pass->guest_error;
    if (platform_check_architecture(docker_info(pass->site->docker), &err) == 0 && !err.kind)
        error_format(&err, ERR_UNAVAILABLE,
                     "the sandbox keeps exiting at once, with code %d. Check its image, and that "
                     "sandbox.memory is enough",
                     container_exit_code(pass->observation.sandbox));
    pass->request.attempts->failures = DECIDE_MAX_FAILURES - 1; // the next pass gets one more start
    pass_finish(pass, pass->last_error.kind ? PASS_STALLED : PASS_FAILED, &err);
}

static void report_taken_name(struct pass *pass) {
    struct error err;
    error_format(
        &err, ERR_CONFLICT,
        "the name %s is held by a container that sidebox did not make; rename or remove it",
        container_name(pass->observation.sandbox));
    pass_finish(pass, PASS_FAILED, &err);
}

static void settle(struct pass *pass) {
    struct attempts *attempts = pass->request.attempts;
    const struct observed *seen = &pass->observation.seen;
    // The runner leaves with its app, often before we can kill it.
    if (attempts->was_running && seen->sandbox == STATE_EXITED)
        log_step(pass, "sandbox stopped", "none", NULL);
    attempts->was_running = state_is_up(seen->sandbox) && !seen->name_is_taken;
    if (pass->request.role == ROLE_SANDBOX && seen->app_is_over && state_is_up(seen->app) &&
        labels_opt_in_by_image(container_labels(pass->observation.app)) && !attempts->has_warned) {
        attempts->has_warned = true;
        log_warn("no sandbox", "app", pass->app_name, "error", LABELS_ONLY_THE_IMAGE);
    }
    // An app that is gone takes its containers of the other roles with it.
    if (observed_app_is_gone(seen) && pass->request.role + 1 < ROLE_COUNT) {
        pass->request.role++;
        observe_again(pass);
    } else {
        pass_finish(pass, PASS_SETTLED, NULL);
    }
}

static bool defers(struct pass *pass) {
    enum step step = pass->decision.step;
    if (!pass->request.defers || pass->request.goal != GOAL_CONVERGE ||
        (step != STEP_KILL && step != STEP_RESTART))
        return false;
    if (pass->defer_until <= 0)
        pass->defer_until = timer_now() + DEFERENCE;
    return timer_now() < pass->defer_until;
}

static void act(struct pass *pass) {
    switch (pass->decision.step) {
    case STEP_NONE:
        settle(pass);
        break;
    case STEP_REPORT:
        report_taken_name(pass);
        break;
    case STEP_WAIT:
        wait_for_other_writer(
            pass, &(struct error){ ERR_UNAVAILABLE, "the old sandbox is still being removed" });
        break;
    case STEP_BACK_OFF:
        back_off(pass);
        break;
    default:
        if (defers(pass))
            timer_start(&pass->step, PAUSE, observe_again, pass);
        else
            write_step(pass);
    }
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct pass *pass = owner;
    pass->blueprint = blueprint_keep(blueprint);
    if (!err)
        act(pass);
    else if (err->kind == ERR_NOT_FOUND) // a volume went, and so its app has too
        wait_for_other_writer(pass, err);
    else
        pass_finish(pass, refused ? PASS_REFUSED : PASS_STALLED, err);
}

// A caller's goal comes first, but only for a sandbox that is ours and that the app may have.
static void apply_goal(struct pass *pass) {
    const struct observed *seen = &pass->observation.seen;
    if (pass->request.goal == GOAL_TIDY) {
        if (pass->decision.step != STEP_KILL && pass->decision.step != STEP_REMOVE)
            pass->decision.step = STEP_NONE;
        return;
    }
    // What fills the disk may be in the sandbox, and be why the app is down.
    bool may_act = pass->request.goal == GOAL_REPLACE ? !observed_app_is_gone(seen)
                                                      : observed_wants_sandbox(seen);
    if (!may_act || seen->name_is_taken || seen->sandbox == STATE_REMOVING)
        return;
    if (pass->request.goal == GOAL_REPLACE && seen->sandbox != STATE_ABSENT)
        pass->decision = (struct decision){ STEP_REPLACE, "reset asked for" };
    else if (pass->request.goal == GOAL_RESTART && state_is_up(seen->sandbox))
        pass->decision =
            (struct decision){ STEP_RESTART, "runner is silent, or of another version" };
    else
        pass->request.goal = GOAL_CONVERGE;
}

static bool needs_blueprint(const struct pass *pass) {
    enum step step = pass->decision.step;
    return step == STEP_CREATE || step == STEP_START || step == STEP_REPLACE ||
           (pass->request.needs_blueprint && observed_wants_sandbox(&pass->observation.seen));
}

static void gather_and_act(struct pass *pass) {
    if (!pass->blueprint && needs_blueprint(pass))
        gather_start(pass->site, &pass->step, pass->observation.app, pass->request.role,
                     on_gathered, pass);
    else
        act(pass);
}

// The next start takes the report with it.
static bool has_unreported_failure(const struct pass *pass) {
    const struct observed *seen = &pass->observation.seen;
    int code = container_exit_code(pass->observation.sandbox);
    return seen->sandbox == STATE_EXITED && !seen->name_is_taken &&
           (code == VM_EXIT_NO_BOOT || code == VM_EXIT_GUEST_FAILED) &&
           pass->request.attempts->reported_exit != seen->sandbox_started;
}

static void on_vm_report(void *owner, const struct vm_report *report) {
    struct pass *pass = owner;
    pass->request.attempts->reported_exit = pass->observation.seen.sandbox_started;
    if (report->failure) {
        log_warn("guest failed", "app", pass->app_name, "sandbox",
                 sandbox_name(pass->app_id, pass->request.role).text, "reason", report->failure,
                 "console", report->console);
        error_format(
            &pass->guest_error, ERR_UNAVAILABLE,
            "its virtual machine keeps failing: %.300s. The log has the end of its console",
            report->failure);
    }
    gather_and_act(pass);
}

static void on_observed(void *owner, const struct observation *observation,
                        const struct error *err) {
    struct pass *pass = owner;
    struct attempts *attempts = pass->request.attempts;
    if (err) {
        pass->is_unobserved = true;
        pass_finish(pass, PASS_STALLED, err);
        return;
    }
    // Older Engines stamp a start after the join, so the two times alone can mislead.
    if (pass->check_join && observation->seen.app_started != pass->observation.seen.app_started)
        attempts->join_raced_app = true;
    pass->check_join = false;
    pass->has_observation = true;
    observation_keep(&pass->observation, observation);
    if (observation->app)
        xreplace(&pass->app_name, xstrdup(container_name(observation->app)));
    attempts_note(attempts, &observation->seen);
    pass->decision = decide(&observation->seen, attempts);
    apply_goal(pass);
    if (has_unreported_failure(pass))
        vm_report_read(pass->site->docker, &pass->step, observation->sandbox, on_vm_report, pass);
    else
        gather_and_act(pass);
}

static void observe_again(void *owner) {
    struct pass *pass = owner;
    observe_start(pass->site, &pass->step, pass->app_id, pass->request.role, on_observed, pass);
}

void pass_start(const struct site *site, struct op **slot, const struct pass_request *request) {
    struct pass *pass = xalloc(sizeof *pass);
    *pass = (struct pass){ .site = site, .request = *request };
    op_begin(&pass->op, slot, pass_free);
    snprintf(pass->app_id, sizeof pass->app_id, "%s", request->app_id);
    pass->app_name =
        request->app_name ? xstrdup(request->app_name) : xstrndup(pass->app_id, SHORT_ID_LENGTH);
    observe_again(pass);
}
