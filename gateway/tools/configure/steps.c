#include "gateway/tools/configure/steps.h"

#include "gateway/configure/asked.h"
#include "gateway/filter/mask.h"
#include "gateway/history/setup.h"
#include "gateway/tools/configure/edits.h"
#include "gateway/tools/configure/files.h"
#include "gateway/tools/configure/foresight.h"
#include "gateway/tools/configure/image.h"
#include "gateway/tools/configure/members.h"
#include "gateway/tools/configure/places.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/configure/record.h"
#include "gateway/tools/configure/replace.h"
#include "gateway/tools/configure/verdict.h"

static const struct sequence planning, applying, saving, going_back;

static bool is_undo(struct call *call) {
    return json_get(call->memory, "undoes");
}

static bool is_not_named(struct call *call) {
    return !member_is_named(call);
}

static void on_change(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    struct change change = change_of(json_at(rows, 0));
    json_set_shared(call->scratch, "undone", change.reversal);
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
    if (json_get(call->memory, "reason"))
        buf_format(&diff, "# it will not be saved, since %s\n",
                   json_get_text(call->memory, "reason"));
    buf_add_text(&diff, json_get_text(call->memory, "patch"));
    json_set_text(call->result, "diff", buf_text(&diff));
    json_set_text(call->result, "proof", proof);
    call_succeed(call);
}

static bool replaces_any(const struct call *call) {
    json_each (member, plan_members(call))
        if (json_get_bool(member, "is_replaced"))
            return true;
    return false;
}

static void end_plan(struct call *call) {
    auto_free char *proof = foresight_prove(call);
    bool has_work = replaces_any(call) || record_has_files(call) || is_undo(call);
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
    } else {
        stages_start(call, &applying);
    }
}

static const struct sequence planning = {
    (const struct stage[]){
        { load_change, .applies = is_undo },
        { members_list, .words = "planning" },
        { members_inspect, "known" },
        { members_choose },
        { members_gather, "known", members_need_gathering },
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
        { files_ask_compose },
        { files_rewrite, .applies = files_are_open },
        { files_close },
        { foresight_write_request, "members" },
        { foresight_try_limits, "members", foresight_needs_trial },
        { foresight_weigh_files, "members", foresight_keeps_files },
        { foresight_write_patch },
        { end_plan },
        { 0 },
    },
    call_fail,
};

static void begin_waves(struct call *call) {
    json_set_int(call->memory, "wave", 0);
    stages_next(call);
}

static void end_wave(struct call *call) {
    int64_t next = json_get_int(call->memory, "wave") + 1;
    json_each (member, plan_members(call))
        if (json_get_int(member, "wave") >= next) {
            json_set_int(call->memory, "wave", next);
            stages_start_at(call, &applying, "swap");
            return;
        }
    stages_next(call);
}

static bool undoes_member(struct call *call) {
    return is_undo(call) && member_is_replaced(call);
}

static void commit(struct call *call) {
    op_cancel(&call->companion);
    stages_start(call, &saving);
}

// The Engine's words may quote the request.
static void go_back(struct call *call, const struct error *err) {
    auto_masker masker = { 0 };
    json_each (member, plan_members(call)) {
        auto_json *container = json_new_object();
        json_set_shared(container, "Config", json_get(json_get(member, "request"), "body"));
        masker_learn(&masker, container);
    }
    auto_free char *text = mask_log(&masker, err->text);
    op_cancel(&call->companion);
    json_set_text(call->memory, "failure", text);
    json_set_int(call->memory, "failure_kind", err->kind == ERR_CONFLICT ? ERR_INVALID : err->kind);
    ledger_drop_unfinished(call->services.ledger, json_get_text(call->memory, "change_id"));
    stages_start(call, &going_back);
}

static const struct sequence applying = {
    (const struct stage[]){
        { verdict_note_old, "members", member_is_replaced },
        { replace_pin_image, "members", replace_has_pin, "create", "creating the new container" },
        { replace_create_volume, "new_volumes" },
        { replace_create, "members", member_is_replaced },
        { replace_connect, "connections" },
        { replace_bring_back_files, "members", undoes_member },
        { replace_carry_files, "members", member_is_replaced },
        { replace_deliver, "deliveries" },
        { begin_waves },
        { replace_hold_old, "members", member_is_in_wave, "swap", "replacing the old container" },
        { replace_stop_old, "members", member_is_in_wave },
        { replace_park_old, "members", member_is_in_wave },
        { replace_name_new, "members", member_is_in_wave },
        { replace_start_new, "members", member_is_in_wave },
        { verdict_begin, .step = "judge", .words = "waiting until the app is ready" },
        { verdict_judge_new, "members", member_is_in_wave },
        { verdict_look_again, "members", member_is_in_wave },
        { end_wave },
        { record_keep_files, "members", NULL, "keep", "recording the change" },
        { record_note_values, "members" },
        { commit },
        { 0 },
    },
    go_back,
};

// Lends the outcome of the member that did worst.
static json_object *find_worst(const struct call *call, const char *name) {
    json_object *worst = NULL;
    json_each (member, plan_members(call)) {
        json_object *outcome = json_get(member, name);
        if (!worst ||
            (outcome && json_get_bool(worst, "ready") && !json_get_bool(outcome, "ready")))
            worst = outcome;
    }
    return worst;
}

static void end_saved(struct call *call) {
    const char *reason = json_get_text(call->memory, "reason");
    json_copy_members(call->result, find_worst(call, "outcome"));
    foresight_describe(call);
    json_set_bool(call->result, "rolled_back", false);
    json_set_bool(call->result, "saved", !reason);
    json_set_shared(call->result, "undone", json_get(call->memory, "undoes"));
    if (reason)
        call_note(
            call,
            "The change is not saved, since %s. It ends when the container is next made anew, "
            "unless its owner applies the patch.",
            reason);
    if (!replaces_any(call))
        call_note(call, "The container was set up so already, and was left as it is.");
    call_succeed(call);
}

// From here on there is only the way forward, and on the way back only that way.
static void carry_on(struct call *call, const struct error *err) {
    enum { MAX_REPEATS = 10 };
    if (err->kind != ERR_FORBIDDEN && stages_repeat(call, MAX_REPEATS))
        return;
    call_note(call, "A step failed for %s, so check it: %s.",
              json_get_text_or(stages_item(call), "name", "the app"), err->text);
    stages_next(call);
}

static const struct sequence saving = {
    (const struct stage[]){
        { record_save_files, .applies = record_has_files, .step = "save", .words = "saving" },
        { record_finish },
        { replace_remove_old, "members", member_is_replaced },
        { replace_remove_sandbox, "members", member_is_replaced },
        { end_saved },
        { 0 },
    },
    carry_on,
};

static void end_rolled_back(struct call *call) {
    const char *failure = json_get_text(call->memory, "failure"),
               *note = json_get_text(call->result, "note");
    json_object *restored = find_worst(call, "restored");
    json_each (member, plan_members(call))
        if (json_get_bool(member, "is_old_gone")) {
            call_refuse(call, ERR_CHANGED_SINCE,
                        "%s, and someone else has removed the old container of %s. %s", failure,
                        json_get_text(member, "name"),
                        json_get_bool(member, "is_kept")
                            ? "So the new one stays, and nothing was saved"
                            : "Nothing was saved");
            return;
        }
    if (!restored) {
        call_refuse(call, (enum error_kind)json_get_int(call->memory, "failure_kind"),
                    "%s. Nothing was changed%s%s", failure, note ? ". " : "", note ? note : "");
        return;
    }
    json_set_bool(call->result, "ready", false);
    json_copy_members(call->result, json_get(call->memory, "unready"));
    json_set_bool(call->result, "rolled_back", true);
    json_set_shared(call->result, "restored", restored);
    json_set_text(call->result, "reason", failure);
    json_set_array(call->result, "left_behind");
    call_note(call, "The old container is back, %s, and nothing was saved: %s.",
              json_get_bool(restored, "ready") ? "and ready"
              : json_get(restored, "ready")    ? "but is not ready"
                                               : "though it cannot be told whether it is ready",
              failure);
    call_succeed(call);
}

static const struct sequence going_back = {
    (const struct stage[]){
        { replace_remove_new, "members", member_is_replaced, "back",
          "going back to the old container" },
        { replace_name_old, "members", member_is_replaced },
        { replace_release_old, "members", member_is_replaced },
        { replace_start_old, "members", verdict_needs_old },
        { replace_remove_sandbox, "members", member_is_replaced },
        { replace_remove_volume, "new_volumes" },
        { verdict_judge_old, "members", verdict_needs_old, "check",
          "waiting until the old container is ready" },
        { end_rolled_back },
        { 0 },
    },
    carry_on,
};

static void begin_plan(struct call *call) {
    json_set_text(call->memory, "app", call->app->name);
    json_set_text(call->memory, "change_id", change_id_new(call->app->lineage).text);
    json_set_shared(call->memory, "undoes", json_get(call->arguments, "change_id"));
    json_set(call->scratch, "asked", asked_read(call->arguments, &(struct error){ 0 }));
    stages_start(call, &planning);
}

void configure_proceed(struct call *call) {
    const char *step = json_get_text(call->memory, "step");
    if (!step)
        begin_plan(call);
    else if (!stages_start_at(call, &applying, step) && !stages_start_at(call, &saving, step))
        stages_start_at(call, &going_back, step);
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
    procedure_start(call, &(struct procedure_request){ locks, SCOPE_DEPLOY });
}
