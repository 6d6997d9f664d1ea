#include "gateway/tools/configure/plan.h"

#include "gateway/configure/recreate.h"
#include "gateway/filter/mask.h"

json_object *plan_members(const struct call *call) {
    return json_get(call->memory, "members");
}

json_object *plan_facts(const struct call *call, json_object *member) {
    return census_known(call, json_get_text(member, "id"));
}

bool plan_is_all(const struct call *call) {
    return call->is_preview || json_get_bool(call->arguments, "dry_run");
}

bool member_is_named(struct call *call) {
    return text_is(json_get_text(stages_item(call), "kind"), "named");
}

bool member_is_replaced(struct call *call) {
    return json_get_bool(stages_item(call), "is_replaced");
}

bool member_is_in_wave(struct call *call) {
    return member_is_replaced(call) &&
           json_get_int(stages_item(call), "wave") == json_get_int(call->memory, "wave");
}

json_object *plan_find_joined(const struct call *call, json_object *host, const char *field) {
    json_each (member, plan_members(call))
        if (recreate_joins(host, field, json_get_text(member, "id"), json_get_text(member, "name")))
            return member;
    return NULL;
}

json_object *plan_find_worst(const struct call *call, const char *name) {
    json_object *worst = NULL;
    json_each (member, plan_members(call)) {
        json_object *outcome = json_get(member, name);
        if (!worst ||
            (outcome && json_get_bool(worst, "ready") && !json_get_bool(outcome, "ready")))
            worst = outcome;
    }
    return worst;
}

// The Engine's words may quote the request.
void plan_note_failure(struct call *call, const struct error *err) {
    auto_masker masker = { 0 };
    json_each (member, plan_members(call)) {
        auto_json *container = json_new_object();
        json_set_shared(container, "Config", json_get(json_get(member, "request"), "body"));
        masker_learn(&masker, container);
    }
    auto_free char *text = mask_log(&masker, err->text);
    json_set_text(call->memory, "failure", text);
    json_set_int(call->memory, "failure_kind", err->kind == ERR_CONFLICT ? ERR_INVALID : err->kind);
}

bool plan_is_undo(struct call *call) {
    return json_get(call->memory, "undoes");
}

bool plan_replaces_any(const struct call *call) {
    json_each (member, plan_members(call))
        if (json_get_bool(member, "is_replaced"))
            return true;
    return false;
}

void plan_move_to_outcome(struct call *call, json_object *outcome) {
    for (const char *const *name = WORDS("check", "logs"); *name; name++) {
        json_set_shared(outcome, *name, json_get(call->result, *name));
        json_object_object_del(call->result, *name);
    }
}
