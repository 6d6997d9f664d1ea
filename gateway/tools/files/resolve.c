#include "gateway/tools/files/resolve.h"

#include "base/path.h"
#include "base/text.h"
#include "base/timer.h"
#include "common/wire/paths.h"
#include "docker/archive.h"
#include "gateway/sandbox/swaps.h"
#include "gateway/tools/disclosure.h"
#include "gateway/tools/identify.h"
#include "gateway/tools/observe.h"

enum { RUNNER_SECONDS = 10 };

struct resolve {
    struct op op;
    struct call *call;
    resolve_done *done;
    struct op *step;
    char *typed, *directory;
    struct blueprint *blueprint;
    bool app_is_up, has_debugger;
    const struct session *prepared; // the one whose blueprint this is
    bool has_sound_binds;           // so that the Engine may be asked
    struct facts facts;
    struct location location;
};

static void resolve_free(struct op *op) {
    struct resolve *resolve = CONTAINER_OF(op, struct resolve, op);
    op_cancel(&resolve->step);
    location_free(&resolve->location);
    facts_free(&resolve->facts);
    blueprint_drop(resolve->blueprint);
    free(resolve->typed);
    free(resolve->directory);
    free(resolve);
}

static void resolve_end(struct resolve *resolve, const struct error *err) {
    op_end(&resolve->op);
    resolve->done(resolve->call,
                  &(struct resolved){ err ? NULL : &resolve->location,
                                      err ? NULL : resolve->blueprint, resolve->app_is_up,
                                      resolve->has_debugger },
                  err);
    op_free(&resolve->op);
}

static void resolve_next(void *owner);
static void resolve_begin(struct resolve *resolve);

static enum file_kind kind_of(const struct archive_stat *stat) {
    return !stat                         ? KIND_ABSENT
           : stat->type == TAR_FILE      ? KIND_FILE
           : stat->type == TAR_DIRECTORY ? KIND_DIRECTORY
           : stat->type == TAR_LINK      ? KIND_LINK
                                         : KIND_OTHER;
}

static void on_engine_answer(void *owner, const struct archive_stat *stat,
                             const struct error *err) {
    struct resolve *resolve = owner;
    if (err && err->kind != ERR_NOT_FOUND) {
        resolve_end(resolve, err);
        return;
    }
    facts_add(&resolve->facts,
              &(struct fact){ resolve->location.path, kind_of(stat), stat ? stat->size : 0,
                              stat ? (char *)stat->link_target : NULL });
    resolve_next(resolve);
}

// A debugger refuses every mount that it cannot be sure of. The sandbox physically lacks those that
// are withheld, so it can serve the others, and locate.c can then say why the rest are refused.
static void start_over_in_sandbox(struct resolve *resolve) {
    call_use_session(resolve->call, ROLE_SANDBOX);
    facts_free(&resolve->facts);
    blueprint_drop(TAKE(resolve->blueprint));
    resolve_begin(resolve);
}

static void on_runner_answer(void *owner, const struct link_reply *reply, const struct error *err) {
    static const struct error nonsense = {
        ERR_UNAVAILABLE, "the sandbox gave an answer that makes no sense; call sandbox_reset"
    };
    struct resolve *resolve = owner;
    if (err && err->kind == ERR_NOT_FOUND) {
        facts_add(&resolve->facts,
                  &(struct fact){ resolve->location.path, KIND_ABSENT, .is_from_runner = true });
    } else if (err && err->kind != ERR_INVALID && resolve->has_debugger) {
        start_over_in_sandbox(resolve);
        return;
    } else if (err || !facts_add_reply(&resolve->facts, &resolve->location, reply->fields)) {
        resolve_end(resolve, err ? err : &nonsense);
        return;
    }
    resolve_next(resolve);
}

void resolve_write_path(const struct resolved *resolved, struct wire_out *fields) {
    const struct location *location = resolved->location;
    auto_free char *path = locate_in_sandbox(location->mount, location->path);
    wire_put_text(fields, TAG_ROOT, location->mount->target);
    wire_put_text(fields, TAG_PATH, path);
    if (resolved->has_debugger) {
        wire_put_number(fields, TAG_IN_APP, true);
        confinement_write(&resolved->blueprint->mounts, fields);
    }
}

static void on_runner_ready(void *owner, const struct error *err) {
    struct resolve *resolve = owner;
    struct session *session = resolve->call->session;
    if (err && resolve->has_debugger) {
        start_over_in_sandbox(resolve);
    } else if (err) {
        resolve_end(resolve, err);
    } else if (resolve->blueprint != session->blueprint) {
        // The sandbox may have been made with other settings, and so have other mounts.
        blueprint_drop(resolve->blueprint);
        resolve->blueprint = blueprint_keep(session->blueprint);
        resolve->prepared = session;
        resolve_next(resolve);
    } else {
        auto_wire fields = { 0 };
        resolve_write_path(&(struct resolved){ &resolve->location, resolve->blueprint,
                                               .has_debugger = resolve->has_debugger },
                           &fields);
        session_ask(session, resolve->call->caller->key->name, &resolve->step, WIRE_READ, &fields,
                    RUNNER_SECONDS, on_runner_answer, resolve);
    }
}

static void on_binds_checked(void *owner, bool has_exposed, const struct error *err) {
    struct resolve *resolve = owner;
    resolve->has_sound_binds = true;
    if (err)
        resolve_end(resolve, err);
    else
        resolve_next(resolve);
}

static void resolve_next(void *owner) {
    struct resolve *resolve = owner;
    struct call *call = resolve->call;
    struct location *location = &resolve->location;
    struct app_view view = { &resolve->blueprint->mounts, resolve->directory,
                             resolve->blueprint->spec.secrets, resolve->has_debugger };
    location_free(location);
    locate(&view, &resolve->facts, resolve->typed, location);
    // For each request the Engine mounts the app's binds anew, and follows their sources.
    if (location->step == LOCATE_ASK_ENGINE && !resolve->has_sound_binds)
        swaps_check(call->services.sessions, &resolve->step,
                    &(struct swaps_request){ call->app_id, resolve->blueprint,
                                             .checks_sources = true, .done = on_binds_checked,
                                             .owner = resolve });
    else if (location->step == LOCATE_ASK_ENGINE)
        archive_stat(call->services.site->docker, &resolve->step, call->caller->key->name,
                     call->app_id, location->path, on_engine_answer, resolve);
    else if (location->step == LOCATE_ASK_RUNNER && resolve->prepared == call->session &&
             link_is_ready(call->session->link))
        on_runner_ready(resolve, NULL);
    else if (location->step == LOCATE_ASK_RUNNER)
        prepare_start(call->session, &resolve->step,
                      &(struct prepare_request){ .done = on_runner_ready, .owner = resolve });
    else
        resolve_end(resolve, location->step == LOCATE_REFUSED ? &location->refusal : NULL);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct resolve *resolve = owner;
    resolve->blueprint = blueprint_keep(blueprint);
    if (err) {
        call_refuse(resolve->call, ERR_UNAVAILABLE, "it is not known what may be read: %s",
                    err->text);
        return;
    }
    resolve->app_is_up &= !blueprint->is_barred;
    // Whoever shares a mount could swap a folder for a link between our check and the Engine's
    // read. No swap misleads a runner. The rescue container starts only if the path leads to a
    // mount.
    if (!resolve->app_is_up)
        call_use_session(resolve->call, ROLE_RESCUE);
    resolve_next(resolve);
}

static void on_observed(void *owner, const struct observation *observation,
                        const struct error *err) {
    struct resolve *resolve = owner;
    struct call *call = resolve->call;
    struct error gone;
    if (call_failed(call, err || inspect_check(call, observation->app, &gone) == 0 ? err : &gone))
        return;
    resolve->app_is_up = state_is_up(observation->seen.app);
    xreplace(&resolve->directory,
             xstrdup(json_get_text_or(json_get(observation->app, "Config"), "WorkingDir", "/")));
    gather_for_reading(call->services.site, &resolve->step, observation->app, call->session->role,
                       on_gathered, resolve);
}

static void resolve_begin(struct resolve *resolve) {
    struct call *call = resolve->call;
    resolve->has_debugger = roles[call->session->role].joins_processes;
    if (!resolve->has_debugger && (!session_is_ready(call->session) || *resolve->typed != '/')) {
        observe_start(call->services.site, &resolve->step, call->app_id, ROLE_RESCUE, on_observed,
                      resolve);
        return;
    }
    resolve->app_is_up = true;
    resolve->prepared = call->session;
    resolve->blueprint = blueprint_keep(call->session->blueprint);
    timer_start(&resolve->step, 0, resolve_next, resolve);
}

void resolve_start(struct call *call, const char *path, resolve_done *done) {
    struct resolve *resolve = xalloc(sizeof *resolve);
    *resolve = (struct resolve){
        .call = call, .done = done, .typed = xstrdup(path), .directory = xstrdup("/")
    };
    op_begin(&resolve->op, &call->step, resolve_free);
    resolve_begin(resolve);
}

char *resolve_in_debugger(const struct call *call, const char *typed) {
    const char *directory =
        call_asked_role(call) == ROLE_DEBUGGER && !call_is_in_app(call)
            ? PATH_WORKING_DIRECTORY
            : json_get_text_or(json_get(call->session->blueprint->app, "Config"), "WorkingDir", "");
    return *typed == '/' ? xstrdup(typed) : xformat("%s/%s", directory, typed);
}

static void run_from(struct call *call, const char *prefix, const char *home) {
    json_set_format(call->arguments, "path", "%s%s%s", prefix, home,
                    json_get_text(call->arguments, "path") + 1);
    call->tool->run(call);
}

static void on_app_user(void *owner, const struct app_user *user, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    run_from(call, *user->home == '/' ? "" : "/", user->home);
}

// The path stays relative, from /sandbox, since that is what marks it as the sandbox's own.
static void on_sandbox_ready(void *owner, const struct error *err) {
    struct call *call = owner;
    if (!call_failed(call, err))
        run_from(call, "..", call->session->home);
}

bool home_awaits(struct call *call) {
    if (!path_is_from_home(json_get_text(call->arguments, "path")))
        return false;
    if (call_is_in_app(call) || text_is(json_get_text(call->arguments, "from"), "app"))
        identify_login(call, &call->step, on_app_user, call);
    else
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_sandbox_ready });
    return true;
}
