#include "gateway/tools/configure/plan.h"

#include "gateway/configure/recreate.h"

json_object *plan_members(const struct call *call) {
    return json_get(call->memory, "members");
}

json_object *plan_known(const struct call *call, const char *id) {
    json_each (known, json_get(call->scratch, "known"))
        if (text_is(json_get_text(known, "id"), id))
            return known;
    return NULL;
}

json_object *plan_facts(const struct call *call, json_object *member) {
    return plan_known(call, json_get_text(member, "id"));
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
