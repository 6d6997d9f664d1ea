#include "gateway/tools/configure/steps.h"

#include "base/clone_name.h"
#include "gateway/configure/asked.h"
#include "gateway/history/setup.h"
#include "gateway/tools/configure/applying.h"
#include "gateway/tools/configure/edits.h"
#include "gateway/tools/configure/files.h"
#include "gateway/tools/configure/foresight.h"
#include "gateway/tools/configure/image.h"
#include "gateway/tools/configure/members.h"
#include "gateway/tools/configure/places.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/configure/proving.h"
#include "gateway/tools/configure/record.h"
#include "gateway/tools/configure/rehearsal.h"
#include "gateway/tools/configure/safeguards.h"
#include "gateway/tools/configure/way_back.h"

static bool is_not_named(struct call *call) {
    return !member_is_named(call);
}

static void on_change(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    struct change change = change_of(json_at(rows, 0));
    json_set_shared(call->scratch, "undone", change.reversal);
    json_set_int(call->scratch, "undone_at", change.time);
    if (!err && (!change.reversal || change.why_not))
        stages_refuse(call, ERR_CHANGED_SINCE, "the change cannot be undone, since %s",
                      change.row ? change.why_not : "it is no longer kept");
    else
        stages_on_done(call, err);
}

// Once more, since another call may have undone it while this one waited for its locks.
static void load_change(struct call *call) {
    struct change_key key =
        change_key_of(call->app->lineage, json_get_text(call->memory, "undoes"));
    ledger_load(call->services.ledger, &call->step, &key, on_change, call);
}

static void end_preview(struct call *call) {
    auto_buf diff = { 0 };
    auto_free char *proof = foresight_prove(call);
    setup_write_differences(&diff, json_get(call->result, "differences"));
    json_each (member, plan_members(call))
        if (json_get_bool(member, "is_replaced") && !json_length(json_get(member, "differences")))
            buf_format(&diff, "# %s is replaced too, as it is\n", json_get_text(member, "name"));
    json_each (path, json_get(call->result, "left_behind")) {
        auto_free char *plain = text_make_printable(xstrdup(json_as_text(path)));
        buf_format(&diff, "# left behind in the old container: %s\n", plain);
    }
    if (rehearsal_is_wanted(call))
        buf_add_text(&diff, "# it is first tried on a clone of the project\n");
    json_each (source, json_get(call->memory, "sources")) {
        auto_free char *plain = text_make_printable(xstrdup(json_get_text(source, "path")));
        buf_format(&diff, "# a snapshot is taken of %s of %s\n", plain,
                   json_get_text(source, "app"));
    }
    if (json_get(call->memory, "reason"))
        buf_format(&diff, "# it will not be saved, since %s\n",
                   json_get_text(call->memory, "reason"));
    buf_add_text(&diff, json_get_text(call->memory, "patch"));
    json_set_text(call->result, "diff", buf_text(&diff));
    json_set_text(call->result, "proof", proof);
    call_succeed(call);
}

static void end_plan(struct call *call) {
    auto_free char *proof = foresight_prove(call);
    bool has_work = plan_replaces_any(call) || record_has_files(call) || plan_is_undo(call);
    json_set_text(call->result, "app", json_get_text(call->memory, "app"));
    foresight_describe(call);
    json_set_bool(call->result, "saved", !has_work && !json_get(call->memory, "reason"));
    if (call->is_preview) {
        end_preview(call);
    } else if (plan_is_all(call)) {
        json_set_bool(call->result, "dry_run", true);
        call_succeed(call);
    } else if (call->proof && !text_is(call->proof, proof)) {
        call_refuse(
            call, ERR_CHANGED_SINCE,
            "the app or its files are no longer as they were when this was shown for approval, "
            "so nothing was changed; ask again");
    } else if (procedure_is_asked_to_stop(call)) {
        call_refuse(call, ERR_DENIED, "the call was stopped, and nothing was changed");
    } else if (!has_work) {
        call_note(call, "The app is set up so already, and nothing was changed.");
        call_succeed(call);
    } else if (rehearsal_is_wanted(call) && plan_replaces_any(call)) {
        rehearsal_start(call);
    } else {
        applying_start(call);
    }
}

static const struct sequence planning = {
    (const struct stage[]){
        { load_change, .applies = plan_is_undo },
        { census_list, .words = "planning" },
        { members_find_known },
        { .part = &census_taking },
        { members_choose },
        { .part = &census_taking },
        { members_admit, "members" },
        { edits_read_history, "members", member_is_named },
        { edits_begin, "members", member_is_named },
        { image_choose, "members", member_is_named },
        { edits_follow_revision, "members", member_is_named },
        { places_list_volumes, .applies = places_need_volumes },
        { places_resolve, "members", member_is_named },
        { places_vet, "claims" },
        { edits_share },
        { image_choose, "members", is_not_named },
        { files_locate },
        { files_open, .applies = files_are_open },
        { files_read, "unread", files_are_open },
        { proving_ask_compose },
        { proving_restore, .applies = plan_is_undo },
        { places_vet_in_files, "claims", files_have_config },
        { proving_rewrite, .applies = files_are_open },
        { files_close },
        { foresight_write_request, "members" },
        { foresight_try_limits, "members", foresight_needs_trial },
        { foresight_weigh_files, "members", foresight_keeps_files },
        { foresight_write_patch },
        { .part = &safeguards_choosing_sources, .applies = safeguards_want_snapshot },
        { end_plan },
        { 0 },
    },
    call_fail,
};

static void begin_plan(struct call *call) {
    json_set_text(call->memory, "app", call->app->name);
    json_set_text(call->memory, "change_id", change_id_new(call->app->lineage).text);
    json_set_shared(call->memory, "undoes", json_get(call->arguments, "change_id"));
    json_set(call->scratch, "asked", asked_read(call->arguments, &(struct error){ 0 }));
    stages_start(call, &planning);
}

void configure_proceed(struct call *call) {
    if (!json_get(call->memory, "step"))
        begin_plan(call);
    else if (!applying_resume(call) && !rehearsal_resume(call))
        way_back_resume(call);
}

enum scope configure_scope(const struct call *call) {
    return clone_id_of(call->app->name) ? SCOPE_OPERATE : SCOPE_DEPLOY;
}

// Two calls on one project would each plan with files that the other is about to change.
void configure_start(struct call *call, json_object *reversal) {
    struct error err;
    auto_json *named = members_find_named(call, reversal, &err), *locks = json_new_array();
    if (call_failed(call, named ? NULL : &err))
        return;
    if (call->is_preview) {
        call->memory = json_new_object();
        call->scratch = json_new_object();
        begin_plan(call);
        return;
    }
    json_each (entry, named) {
        auto_free char *project =
            xformat("project %s", entry_of(entry).project ?: entry_of(entry).lineage);
        json_push_text(locks, entry_of(entry).lineage);
        json_push_text(locks, project);
    }
    procedure_start(call, &(struct procedure_request){ locks, configure_scope(call) });
}
