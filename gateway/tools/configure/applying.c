#include "gateway/tools/configure/applying.h"

#include "gateway/tools/configure/foresight.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/configure/record.h"
#include "gateway/tools/configure/replace.h"
#include "gateway/tools/configure/safeguards.h"
#include "gateway/tools/configure/verdict.h"
#include "gateway/tools/configure/way_back.h"
#include "gateway/tools/copies/taking.h"

static const struct sequence applying, saving;

// A rehearsal has put its clone's sources in the place of the plan's.
static bool must_choose_again(struct call *call) {
    return json_get(call->result, "rehearsal") && safeguards_want_snapshot(call);
}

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
    return plan_is_undo(call) && member_is_replaced(call);
}

static void commit(struct call *call) {
    op_cancel(&call->companion);
    stages_start(call, &saving);
}

static const struct sequence applying = {
    (const struct stage[]){
        { verdict_note_old, "members", member_is_replaced },
        { .part = &safeguards_choosing_sources, .applies = must_choose_again },
        { safeguards_begin_snapshot, .applies = safeguards_have_sources },
        { replace_pin_image, "members", replace_has_pin, "create", "creating the new container" },
        { replace_create_volume, "new_volumes" },
        { replace_create, "members", member_is_replaced },
        { replace_connect, "connections" },
        { replace_bring_back_files, "members", undoes_member },
        { replace_carry_files, "members", member_is_replaced },
        { replace_deliver, "deliveries" },
        { .part = &taking_starting, .applies = taking_is_unfinished, .words = "taking a snapshot" },
        { taking_sync },
        { begin_waves },
        { copier_unpause, "writers", safeguards_may_have_paused, "swap",
          "replacing the old container" },
        { replace_hold_old, "members", member_is_in_wave },
        { replace_stop_old, "members", member_is_in_wave },
        { .part = &taking_finishing, .applies = taking_is_unfinished },
        { safeguards_note_snapshot },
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
    way_back_start,
};

static void end_saved(struct call *call) {
    const char *reason = json_get_text(call->memory, "reason");
    json_copy_members(call->result, plan_find_worst(call, "outcome"));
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
    if (!plan_replaces_any(call))
        call_note(call, "The container was set up so already, and was left as it is.");
    call_succeed(call);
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
    stages_carry_on,
};

void applying_start(struct call *call) {
    stages_start(call, &applying);
}

bool applying_resume(struct call *call) {
    static const struct sequence *const all[] = { &applying, &saving, NULL };
    return stages_resume(call, all);
}
