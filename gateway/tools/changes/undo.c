// Chooses the paths of a change and a container that can reach them, and has a job there undo them.
#include "base/path.h"
#include "docker/inspect.h"
#include "gateway/tools/changes/access.h"
#include "gateway/tools/changes/conflicts.h"
#include "gateway/tools/changes/undo_job.h"
#include "gateway/tools/changes/undo_preview.h"
#include "gateway/tools/configure/steps.h"
#include "gateway/tools/recording.h"

enum { MAX_TRIES = 3, MOST_NOTED = 5 };

static const struct argument argument_undone_id = { "change_id", ARGUMENT_TEXT,
                                                    .help = "The change's id. It needs no app.",
                                                    .required = true, .audited = AUDITED_AS_NAME };

struct attempt {
    struct loaded loaded;
    int tries; // before this one
    bool uses_rescue, is_partial;
};

static void try_undo(struct call *call, int tries, bool uses_rescue);

static void undo_fail(struct call *call, const struct error *err) {
    bool is_lost = err->kind == ERR_DISCONNECTED || err->kind == ERR_APP_NOT_RUNNING;
    int tries = ((struct attempt *)call->state)->tries;
    // An app that keeps crashing takes its sandbox along. An undo can be run twice, but the rescue
    // container is used only once the sandbox is known to be down, so that two never run at once.
    if (is_lost && call->session->role != ROLE_RESCUE && tries < MAX_TRIES) {
        try_undo(call, tries + 1, err->kind == ERR_APP_NOT_RUNNING);
    } else if (err->kind == ERR_APP_NOT_RUNNING) {
        call_refuse(call, ERR_APP_NOT_RUNNING,
                    "the change is to files that can be reached only while the app runs. "
                    "Recreating the container drops changes to its own files");
    } else if (*call->job_id && err->kind != ERR_CHANGED_SINCE && !call->is_preview) {
        call_refuse(call, is_lost ? ERR_UNAVAILABLE : err->kind,
                    "%s. If any files were restored, the same call finishes the rest", err->text);
    } else {
        call_fail(call, err);
    }
}

static void note_paths(struct call *call, struct wire_view report, enum wire_tag tag,
                       const char *words) {
    auto_buf paths = { 0 };
    size_t count = 0;
    wire_each (item, report, tag) {
        auto_free char *placed = xstrndup(item.data, item.length);
        auto_free char *path = change_name_as_app(call->session->blueprint, placed);
        if (count++ <= MOST_NOTED)
            buf_join(&paths, ", ", count > MOST_NOTED ? "and more" : path);
    }
    if (count)
        call_note(call, "%s: %s.", words, paths.data);
}

static void report_success(struct call *call, struct wire_view reply, struct wire_view report) {
    const struct attempt *attempt = call->state;
    const struct loaded *loaded = &attempt->loaded;
    struct change_key key = change_key_of(call->app->lineage, loaded->change.id);
    json_set_text(call->result, "app", call->app->name);
    json_set_text(call->result, "undone", key.id.text);
    if (attempt->is_partial)
        call_note(call, "Only the given paths were put back, so the change can still be undone.");
    else
        ledger_mark_undone(call->services.ledger, &key);
    if (loaded->change.gap)
        call_note(call, "The change was incomplete, so check its files. If a copy was missing, no "
                        "file was removed or overwritten.");
    note_paths(call, report, TAG_SET_ASIDE, "What could not be copied was renamed, not removed");
    note_paths(call, report, TAG_REOPEN,
               "Restart the app now. It still writes to the removed file, and what it writes from "
               "here on will be missing from");
    if (state_is_up(container_state(loaded->app)))
        call_note(call, "Most apps read a file again only after a signal or a restart.");
    recording_report(call, reply, call_succeed);
}

static void on_ended(struct call *call, struct wire_view reply, struct wire_view report,
                     const struct error *err) {
    const struct loaded *loaded = call->state;
    struct error in_the_way;
    if (err) {
        undo_fail(call, err);
    } else if (conflicts_read(call, report)) {
        conflicts_explain(call, report, &in_the_way);
        conflicts_refuse(call, loaded, &in_the_way);
    } else if (call->is_preview) {
        undo_preview_finish(call, &loaded->manifest, report);
    } else if (!wire_number(report, TAG_SIZE) && loaded->change.gap) {
        call_refuse(call, ERR_CHANGED_SINCE, "none of its files could safely be restored, since %s",
                    loaded->change.gap);
    } else {
        report_success(call, reply, report);
    }
}

static void on_ready(void *owner, const struct error *unready) {
    struct call *call = owner;
    struct attempt *attempt = call->state;
    struct manifest *manifest = &attempt->loaded.manifest;
    struct error err;
    if (unready || change_place_paths(manifest, call->session->blueprint, &err) < 0)
        undo_fail(call, unready ? unready : &err);
    else
        undo_job_start(call, &(struct undo_job_request){ manifest, attempt->loaded.change.number,
                                                         attempt->is_partial, on_ended });
}

static int choose_role(const struct call *call, enum role *role, struct error *err) {
    const struct attempt *attempt = call->state;
    const struct loaded *loaded = &attempt->loaded;
    enum scope scope = call->caller->key->scope;
    bool is_up = state_is_up(container_state(loaded->app)) && !attempt->uses_rescue;
    if (change_choose_role(&loaded->change, loaded->blueprint, call->app_id, role, err) < 0)
        return -1;
    if (*role == ROLE_DEBUGGER && call->input)
        return error_set(err, ERR_CHANGED_SINCE,
                         "its files can be reached only while the app runs. Leave it out, and "
                         "test the change in the app first");
    if (*role == ROLE_DEBUGGER)
        return tool_check_scope(SCOPE_OPERATE, scope, err);
    *role = !is_up || loaded->blueprint->is_barred                               ? ROLE_RESCUE
            : change_prefers_debugger(&loaded->change, loaded->blueprint, scope) ? ROLE_DEBUGGER
                                                                                 : ROLE_SANDBOX;
    return 0;
}

// Returns whether it has failed the call, or will.
static bool is_not_undoable(struct call *call) {
    const struct loaded *loaded = call->state;
    const char *why_not = loaded->change.why_not;
    bool has_files = loaded->manifest.count && loaded->change.is_collected;
    if (!why_not || (has_files && json_get_bool(call->arguments, "force")))
        return false;
    struct error err;
    error_format(&err, ERR_CHANGED_SINCE, "the change cannot be undone, since %s%s", why_not,
                 has_files ? ". With force: true, what can safely be restored is" : "");
    conflicts_refuse(call, loaded, &err);
    return true;
}

static void undo_setup(struct call *call, const struct change *change) {
    struct error err;
    if (tool_check_scope(configure_scope(call), call->caller->key->scope, &err) < 0)
        call_fail(call, &err);
    else if (call->input || json_length(json_get(call->arguments, "paths")))
        call_refuse(call, ERR_INVALID,
                    "it changed how the app is set up, so it is undone whole and by itself");
    else
        configure_start(call, change->reversal);
}

static void on_loaded(struct call *call) {
    struct attempt *attempt = call->state;
    struct manifest *manifest = &attempt->loaded.manifest;
    size_t count = manifest->count;
    enum role role;
    struct error err;
    if (attempt->loaded.change.setup) {
        undo_setup(call, &attempt->loaded.change);
        return;
    }
    if (is_not_undoable(call))
        return;
    if (change_narrow(manifest, json_get(call->arguments, "paths"), &err) < 0 ||
        choose_role(call, &role, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    attempt->is_partial = manifest->count < count;
    if (call->input)
        for (size_t i = 0; i < count; i++)
            json_push_text(json_ensure_array(call->result, "paths"), manifest->entries[i]->path);
    call_use_session(call, role);
    call_prepare_sandbox(call, (struct prepare_request){ .done = on_ready });
}

static void try_undo(struct call *call, int tries, bool uses_rescue) {
    *(struct attempt *)call_new_state(call, sizeof(struct attempt), loaded_clear) =
        (struct attempt){ .tries = tries, .uses_rescue = uses_rescue };
    load_start(call, on_loaded);
}

static void undo_run(struct call *call) {
    try_undo(call, 0, json_get_bool(call->arguments, argument_rescue.name));
}

const struct tool tool_undo = {
    .name = "sandbox_undo",
    .title = "Undo a change",
    .description = "Puts back the files or the setup that a change touched, also when the app is "
                   "down. If one has changed since, it refuses, so undo later changes first. An "
                   "undo is itself a change. It does not reach SQL, or reload the app.",
    .result = "`app`, `undone` (the ID), and the undo's own `change`. For a change of the app's "
              "setup, also as for `sandbox_configure_app`.",
    .shape = CONFIGURE_SHAPE " undone",
    .scope = SCOPE_WRITE,
    .arguments =
        ARGUMENTS(&argument_app, &argument_undone_id,
                  ARGUMENT("force", ARGUMENT_SWITCH,
                           .help = "Overwrite what was written since, and restore what "
                                   "was kept of an incomplete change.",
                           .audited = AUDITED_AS_NAME),
                  ARGUMENT("paths", ARGUMENT_LIST, .help = "Put back only these files or folders.",
                           .audited = AUDITED_AS_SUBJECT),
                  &argument_rescue,
                  ARGUMENT("irreversible", ARGUMENT_SWITCH, "As for a configure.",
                           .scope = SCOPE_DEPLOY, .audited = AUDITED_AS_NAME),
                  ARGUMENT("skip", ARGUMENT_LIST, .help = "As for a configure.",
                           .scope = SCOPE_DEPLOY, .audited = AUDITED_AS_SUBJECT),
                  &argument_reason, &argument_approval_wait),
    .points_to = load_points_to,
    .check = load_check,
    .has_preview = true,
    .masks = true,
    .uses = CONFIGURE_USES,
    .run = undo_run,
    .proceed = configure_proceed,
};
