#include "gateway/tools/configure/way_back.h"

#include "gateway/tools/configure/plan.h"
#include "gateway/tools/configure/replace.h"
#include "gateway/tools/configure/safeguards.h"
#include "gateway/tools/configure/verdict.h"
#include "gateway/tools/copies/restoring.h"

static const struct sequence restoring;

static void begin_restore(struct call *call) {
    stages_start(call, &restoring);
}

static void tell_of_data(struct call *call) {
    const char *taken = json_get_text(call->result, "snapshot_id"),
               *replaced = json_get_text(call->result, "replaced_snapshot_id");
    if (replaced)
        call_note(call,
                  "It failed on the data that the new one left, so snapshot %s was restored. What "
                  "that replaced is snapshot %s.",
                  taken, replaced);
    else if (json_get(call->memory, "restore_failure"))
        call_note(
            call,
            "Its data is still what the new one left, since snapshot %s could not be restored: %s.",
            taken, json_get_text(call->memory, "restore_failure"));
    else if (taken)
        call_note(call,
                  "Its data is what the new one left, and snapshot %s has it as it was before.",
                  taken);
}

static void end_rolled_back(struct call *call) {
    const char *failure = json_get_text(call->memory, "failure"),
               *note = json_get_text(call->result, "note");
    json_object *restored = plan_find_worst(call, "restored");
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
    tell_of_data(call);
    call_succeed(call);
}

static const struct sequence going_back = {
    (const struct stage[]){
        { copier_unpause, "writers", safeguards_may_have_paused, "back",
          "going back to the old container" },
        { replace_remove_new, "members", member_is_replaced },
        { replace_name_old, "members", member_is_replaced },
        { replace_tag_old, "members", replace_has_moved_tag },
        { replace_release_old, "members", member_is_replaced },
        { replace_start_old, "members", verdict_needs_old },
        { replace_remove_sandbox, "members", member_is_replaced },
        { replace_remove_volume, "new_volumes" },
        { taking_abandon },
        { verdict_judge_old, "members", verdict_needs_old, "check",
          "waiting until the old container is ready" },
        { begin_restore, .applies = safeguards_must_restore },
        { end_rolled_back },
        { 0 },
    },
    stages_carry_on,
};

static void judge_again(struct call *call) {
    if (!json_get(call->memory, "restore_failure"))
        json_set_shared(call->result, "replaced_snapshot_id",
                        json_get(call->memory, "snapshot_id"));
    stages_start_at(call, &going_back, "check");
}

static const struct sequence giving_up = {
    (const struct stage[]){
        { .part = &restoring_giving_up, .step = "give up", .words = "leaving the data as it is" },
        { judge_again },
        { 0 },
    },
    stages_carry_on,
};

static void give_up(struct call *call, const struct error *err) {
    json_set_text(call->memory, "restore_failure", err->text);
    if (text_is(json_get_text(call->memory, "step"), "stage"))
        stages_start(call, &giving_up);
    else
        end_rolled_back(call);
}

static const struct sequence restoring = {
    (const struct stage[]){
        { .part = &safeguards_planning_restore },
        { .part = &restoring_staging, .step = "stage", .words = "restoring the snapshot" },
        { .part = &restoring_swapping, .step = "restore", .words = "putting the copy in place" },
        { judge_again },
        { 0 },
    },
    give_up,
};

void way_back_start(struct call *call, const struct error *err) {
    plan_note_failure(call, err);
    op_cancel(&call->companion);
    ledger_drop_unfinished(call->services.ledger, json_get_text(call->memory, "change_id"));
    stages_start(call, &going_back);
}

void way_back_resume(struct call *call) {
    static const struct sequence *const all[] = { &going_back, &restoring, &giving_up, NULL };
    stages_resume(call, all);
}
