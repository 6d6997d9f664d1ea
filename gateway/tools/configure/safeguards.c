#include "gateway/tools/configure/safeguards.h"

#include "base/clone_name.h"
#include "base/units.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/copies/restoring.h"

int safeguards_check_arguments(json_object *arguments, struct error *err) {
    auto_free char *word = text_lower(text_tidy(json_get_text_or(arguments, "snapshot", "")));
    bool is_on = true;
    if (*word && !text_is_one_of(word, WORDS("app", "project", "none")) &&
        units_parse_switch(word, &is_on, err) < 0)
        return error_set(err, ERR_INVALID, "snapshot must be \"app\", \"project\" or \"none\"");
    if (*word)
        json_set_text(arguments, "snapshot",
                      text_is(word, "project")          ? word
                      : is_on && !text_is(word, "none") ? "app"
                                                        : "none");
    return 0;
}

static bool changes_image(json_object *member) {
    json_each (difference, json_get(member, "differences"))
        if (json_get(json_get(member, "edit"), "image") &&
            text_starts(json_get_text(difference, "field"), "image"))
            return true;
    return false;
}

// A clone's data is a copy already.
bool safeguards_want_snapshot(struct call *call) {
    const char *asked = json_get_text(call->arguments, "snapshot");
    json_each (member, plan_members(call))
        if (asked ? !text_is(asked, "none") && json_get_bool(member, "is_replaced")
                  : changes_image(member) && json_get_bool(member, "keeps_files") &&
                        !clone_id_of(json_get_text(member, "name")))
            return true;
    return false;
}

void safeguards_add_subjects(struct call *call, bool with_project) {
    json_each (member, plan_members(call))
        if (!text_is(json_get_text(member, "kind"), "follower") || with_project)
            sources_add_subject(call, json_get_text(member, "id"), true);
    json_each (member, with_project ? plan_members(call) : NULL)
        sources_add_project(call, entry_of(json_get(member, "entry")).project);
}

static void add_snapshot_subjects(struct call *call) {
    sources_begin(call, SOURCES_FOR_SNAPSHOT);
    safeguards_add_subjects(call, text_is(json_get_text(call->arguments, "snapshot"), "project"));
    stages_next(call);
}

const struct sequence safeguards_choosing_sources = { (const struct stage[]){
    { add_snapshot_subjects },
    { .part = &sources_listing },
    { .part = &sources_finding_writers },
    { 0 },
} };

bool safeguards_have_sources(struct call *call) {
    return text_is(json_get_text(call->memory, "purpose"), SOURCES_FOR_SNAPSHOT) &&
           json_length(json_get(call->memory, "sources"));
}

void safeguards_begin_snapshot(struct call *call) {
    json_set_format(call->memory, "snapshot_before", "a change of %s",
                    json_get_text(call->memory, "app"));
    taking_begin(call);
}

bool safeguards_may_have_paused(struct call *call) {
    return taking_is_unfinished(call) && copier_may_have_paused(call);
}

// The new container need not wait for the chore to go.
void safeguards_note_snapshot(struct call *call) {
    op_cancel(&call->companion);
    json_set_shared(call->result, "snapshot_id", json_get(call->memory, "snapshot_id"));
    stages_next(call);
}

bool safeguards_may_restore(const struct call *call) {
    return json_get(call->result, "snapshot_id") && !json_get(call->memory, "restored_id");
}

bool safeguards_must_restore(struct call *call) {
    json_each (member, safeguards_may_restore(call) ? plan_members(call) : NULL)
        if (json_get_bool(member, "has_failed_since"))
            return true;
    return false;
}

static void name_snapshot(struct call *call) {
    json_set_shared(call->memory, "restored_id", json_get(call->result, "snapshot_id"));
    stages_next(call);
}

// The old container has just crashed on the data, and is to run all the same.
static void note_who_ran(struct call *call) {
    json_each (member, plan_members(call))
        if (json_object_equal(json_get(member, "id"), json_get(stages_item(call), "id")))
            json_set_shared(stages_item(call), "was_running", json_get(member, "was_running"));
    stages_next(call);
}

const struct sequence safeguards_planning_restore = { (const struct stage[]){
    { name_snapshot },
    { .part = &restoring_planning },
    { note_who_ran, "writers" },
    { 0 },
} };
