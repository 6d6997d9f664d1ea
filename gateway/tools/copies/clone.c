// sandbox_clone. A create stores the steps `clone` and `abandon`.
#include "base/clone_name.h"
#include "base/units.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/copies/cloning.h"
#include "gateway/tools/copies/listing.h"
#include "gateway/tools/fan_out.h"

enum { USUAL_LIFETIME = 3600, LONGEST_LIFETIME = 7 * 86400 };

static double lifetime_of(const struct call *call) {
    return json_get(call->arguments, "lifetime_seconds")
               ? json_get_number(call->arguments, "lifetime_seconds")
               : USUAL_LIFETIME;
}

static void add_subjects(struct call *call) {
    sources_begin(call, SOURCES_FOR_CLONE);
    sources_add_named(call);
    stages_next(call);
}

static void begin(struct call *call) {
    cloning_begin(call, lifetime_of(call));
}

static void end_create(struct call *call) {
    copies_describe(call->result,
                    copies_find(call->services.copies, json_get_text(call->memory, "clone_id")));
    json_each (subject, json_get(call->memory, "subjects"))
        if (json_get(subject, "start_error"))
            call_note(call, "The clone of %s did not start: %s.", json_get_text(subject, "name"),
                      json_get_text(subject, "start_error"));
    call_succeed(call);
}

static void end_with_failure(struct call *call) {
    call_refuse(call, (enum error_kind)json_get_int(call->memory, "failure_kind"),
                "%s. No clone was made", json_get_text(call->memory, "failure"));
}

static const struct sequence abandoning = {
    (const struct stage[]){
        { .part = &cloning_removing, .step = "abandon", .words = "removing the unfinished clone" },
        { end_with_failure },
        { 0 },
    },
    stages_carry_on,
};

static void abandon(struct call *call, const struct error *err) {
    stages_abandon(call, err, &abandoning);
}

static const struct sequence creating = {
    (const struct stage[]){
        { census_list },
        { add_subjects },
        { .part = &sources_listing },
        { .part = &sources_finding_writers },
        { begin },
        { .part = &cloning_making, .step = "clone", .words = "copying" },
        { end_create },
        { 0 },
    },
    abandon,
};

static void clone_proceed(struct call *call) {
    static const struct sequence *const resumable[] = { &abandoning, NULL };
    if (stages_resume(call, resumable))
        return;
    if (json_get(call->memory, "step"))
        abandon(call, &(struct error){ ERR_UNAVAILABLE, "the gateway stopped meanwhile" });
    else
        stages_start(call, &creating);
}

static void end_preview(struct call *call) {
    json_set_format(
        call->result, "diff",
        "# A copy of these apps and their data runs for %s, with no way out of its own network.\n"
        "# This key's calls on that copy will need no approval.\n",
        units_format_duration(lifetime_of(call)).text);
    call_succeed(call);
}

static void clone_run(struct call *call) {
    const char *action = json_get_text(call->arguments, "action");
    if (call->is_preview) {
        end_preview(call);
    } else if (text_is(action, "list")) {
        copies_list(call);
    } else if (text_is(action, "remove")) {
        copies_remove_named(call);
    } else {
        auto_json *locks = sources_list_locks(call);
        procedure_start(call, &(struct procedure_request){ locks });
    }
}

static bool clone_points_to(json_object *arguments, const struct app_entry *entry,
                            enum role *role) {
    auto_free char *id = text_lower(text_tidy(json_get_text_or(arguments, "clone_id", "")));
    *role = ROLE_SANDBOX;
    return *id ? text_is(clone_id_of(entry->name), id) : sources_point_to_project(arguments, entry);
}

static json_object *clone_recall_app(const struct call *call) {
    return copies_is_passive(call->arguments) ? NULL : json_get(copies_find_named(call), "entry");
}

static int clone_check(json_object *arguments, struct error *err) {
    return copies_check_arguments(arguments, "clone_id", err);
}

static int clone_explain_absence(json_object *arguments, struct error *err) {
    return clone_check(arguments, err) < 0 ? -1 : copies_explain_absence(arguments, err);
}

const struct tool tool_clone = {
    .name = "sandbox_clone",
    .title = "Clone apps",
    .description = "Starts a copy of an app or a project, with its data, on a network that leads "
                   "nowhere. Every tool "
                   "works on its apps, NAME.clone-ID, so try a risky step there first.",
    .result =
        "For `create`, and each of `list`'s `clones`: `clone_id`, `apps` (from each name to its "
        "clone's), "
        "`project`, `time`, `expires`, `size_bytes`, `key` and `reason`. `create` also has "
        "`paused_ms`, `skipped` "
        "and `left_out`, and `remove` has `removed`. See [Snapshots and clones](copies.md#clones).",
    .shape =
        PROCEDURE_SHAPE FAN_OUT_SHAPE CLONE_SHAPE COPYING_SHAPE "removed clones[]{" CLONE_SHAPE "}",
    .scope = SCOPE_OPERATE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_project,
        ARGUMENT("action", ARGUMENT_TEXT, "What to do.",
                 .choices = WORDS("create", "list", "remove"), .required = true,
                 .audited = AUDITED_AS_NAME),
        ARGUMENT("clone_id", ARGUMENT_TEXT, "It needs no app.", .audited = AUDITED_AS_NAME),
        ARGUMENT("lifetime_seconds", ARGUMENT_NUMBER, "Default 3600.", 1, LONGEST_LIFETIME),
        &argument_skip, &argument_max_pause, &argument_reason, &argument_approval_wait),
    .covers_all_apps = true,
    .covers_replicas = true,
    .has_preview = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS | USES_PROCEDURES | USES_HISTORY | USES_CHANGES |
            USES_COPIES,
    .points_to = clone_points_to,
    .explain_absence = clone_explain_absence,
    .recall_app = clone_recall_app,
    .is_passive = copies_is_passive,
    .check = clone_check,
    .run = clone_run,
    .proceed = clone_proceed,
};
