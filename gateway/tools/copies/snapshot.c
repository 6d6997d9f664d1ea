// sandbox_snapshot. A create stores the steps `copy` and `abandon`, and a restore `stage`, `swap`
// and `give up`.
#include "base/units.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/copies/listing.h"
#include "gateway/tools/copies/restoring.h"
#include "gateway/tools/fan_out.h"

static const struct sequence abandoning, giving_up;

static void end_with_failure(struct call *call) {
    const char *note = json_get_text(call->result, "note");
    call_refuse(call, (enum error_kind)json_get_int(call->memory, "failure_kind"), "%s. %s%s%s",
                json_get_text(call->memory, "failure"),
                json_get(call->memory, "restored_id")
                    ? "Nothing was restored: the apps have their present data, whole"
                    : "No snapshot was taken",
                note ? ". " : "", note ? note : "");
}

static void add_subjects(struct call *call) {
    sources_begin(call, SOURCES_FOR_SNAPSHOT);
    sources_add_named(call);
    stages_next(call);
}

static void check_sources(struct call *call) {
    if (json_length(json_get(call->memory, "sources")))
        taking_begin(call);
    else
        stages_refuse(call, ERR_INVALID,
                      "there is nothing to snapshot: no volume or bind is left that %s can write",
                      json_get(call->arguments, "project") ? "the project's apps" : "the app");
}

static void end_create(struct call *call) {
    copies_describe(call->result,
                    copies_find(call->services.copies, json_get_text(call->memory, "snapshot_id")));
    call_succeed(call);
}

static void abandon(struct call *call, const struct error *err) {
    stages_abandon(call, err, &abandoning);
}

static const struct sequence creating = {
    (const struct stage[]){
        { census_list },
        { add_subjects },
        { .part = &sources_listing },
        { .part = &sources_finding_writers },
        { check_sources },
        { copier_unpause, "writers", copier_may_have_paused, "copy", "copying" },
        { .part = &taking_starting, .applies = taking_is_unfinished },
        { .part = &taking_finishing, .applies = taking_is_unfinished },
        { end_create },
        { 0 },
    },
    abandon,
};

static const struct sequence abandoning = {
    (const struct stage[]){
        { taking_abandon, .step = "abandon", .words = "removing the unfinished copy" },
        { end_with_failure },
        { 0 },
    },
    stages_carry_on,
};

static void end_restore(struct call *call) {
    json_object *restarted = json_set_array(call->result, "restarted");
    json_object_object_del(call->result, "paused_ms");
    json_set_shared(call->result, "restored", json_get(call->memory, "restored_id"));
    json_set_shared(call->result, "replaced_snapshot_id", json_get(call->memory, "snapshot_id"));
    json_each (writer, json_get(call->memory, "writers"))
        if (json_get_bool(writer, "was_running"))
            json_push_new(restarted, json_get(writer, "name"));
    call_note(call, "The data is now wholly that of the snapshot. What it replaced is snapshot %s.",
              json_get_text(call->memory, "snapshot_id"));
    if (json_length(restarted))
        call_note(call, "The apps have been started, and may not be ready yet.");
    call_succeed(call);
}

static void give_up(struct call *call, const struct error *err) {
    stages_abandon(call, err, &giving_up);
}

static const struct sequence restoring = {
    (const struct stage[]){
        { .part = &restoring_planning },
        { .part = &restoring_staging, .step = "stage" },
        { .part = &restoring_swapping, .step = "swap", .words = "putting the copy in place" },
        { end_restore },
        { 0 },
    },
    give_up,
};

static const struct sequence giving_up = {
    (const struct stage[]){
        { .part = &restoring_giving_up, .step = "give up", .words = "leaving the data as it is" },
        { end_with_failure },
        { 0 },
    },
    stages_carry_on,
};

static void snapshot_proceed(struct call *call) {
    static const struct sequence *const all[] = { &creating, &abandoning, &restoring, &giving_up,
                                                  NULL };
    json_set_shared(call->memory, "restored_id", json_get(call->arguments, "snapshot_id"));
    if (!stages_resume(call, all))
        stages_start(call, json_get(call->arguments, "snapshot_id") ? &restoring : &creating);
}

static void snapshot_run(struct call *call) {
    const char *action = json_get_text(call->arguments, "action");
    json_object *named = copies_find_named(call);
    struct error err;
    if (text_is(action, "list")) {
        copies_list(call);
    } else if (text_is(action, "remove")) {
        copies_remove_named(call);
    } else if (text_is(action, "restore") && !named) {
        copies_explain_absence(call->arguments, &err);
        call_fail(call, &err);
    } else {
        auto_json *locks = sources_list_locks(call);
        json_each (entry, json_get(named, "apps"))
            json_push_text(locks, entry_of(entry).lineage);
        if (named)
            json_push_new(locks, json_get(named, "id"));
        procedure_start(call, &(struct procedure_request){ locks });
    }
}

static bool snapshot_points_to(json_object *arguments, const struct app_entry *entry,
                               enum role *role) {
    auto_free char *id = text_lower(text_tidy(json_get_text_or(arguments, "snapshot_id", "")));
    *role = ROLE_SANDBOX;
    return *id ? change_id_is_of(id, entry->lineage) : sources_point_to_project(arguments, entry);
}

// A call on a snapshot is for the snapshot's app, whichever the caller names: an approval goes by
// that.
static json_object *snapshot_recall_app(const struct call *call) {
    json_object *stored =
        copies_is_passive(call->arguments) ? NULL : json_get(copies_find_named(call), "entry");
    return stored ? local_apps_find(call->services.local_apps, entry_of(stored).lineage) ?: stored
                  : NULL;
}

static int snapshot_check(json_object *arguments, struct error *err) {
    return copies_check_arguments(arguments, "snapshot_id", err);
}

static int snapshot_explain_absence(json_object *arguments, struct error *err) {
    return snapshot_check(arguments, err) < 0 ? -1 : copies_explain_absence(arguments, err);
}

const struct tool tool_snapshot = {
    .name = "sandbox_snapshot",
    .title = "Snapshot data",
    .description = "Copies the mounts that an app or a project can write, pausing it briefly; take "
                   "one before SQL "
                   "or a migration. restore stops the apps, snapshots what is there, puts the copy "
                   "back and starts them.",
    .result = "For `create`, and each of `list`'s `snapshots`: `snapshot_id`, `time`, `expires`, "
              "`size_bytes`, `key`, "
              "`reason`, `apps`, `mounts`, and `before` if another call took it. `create` also has "
              "`paused_ms`, `skipped` "
              "and `left_out`. `restore` has `restored`, `replaced_snapshot_id` and `restarted`, "
              "and `remove` has "
              "`removed`. See [Snapshots and clones](copies.md).",
    .shape = PROCEDURE_SHAPE FAN_OUT_SHAPE SNAPSHOT_SHAPE COPYING_SHAPE
    "restored replaced_snapshot_id restarted[] removed "
    "snapshots[]{" SNAPSHOT_SHAPE "}",
    .scope = SCOPE_OPERATE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_project,
        ARGUMENT("action", ARGUMENT_TEXT, "What to do.",
                 .choices = WORDS("create", "list", "restore", "remove"), .required = true,
                 .audited = AUDITED_AS_NAME),
        ARGUMENT("snapshot_id", ARGUMENT_TEXT, "It needs no app.", .audited = AUDITED_AS_NAME),
        &argument_skip, &argument_max_pause, &argument_reason, &argument_approval_wait),
    .covers_all_apps = true,
    .covers_replicas = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS | USES_PROCEDURES | USES_HISTORY | USES_CHANGES |
            USES_COPIES,
    .points_to = snapshot_points_to,
    .explain_absence = snapshot_explain_absence,
    .recall_app = snapshot_recall_app,
    .is_passive = copies_is_passive,
    .check = snapshot_check,
    .run = snapshot_run,
    .proceed = snapshot_proceed,
};
