#include "gateway/tools/history/removed.h"

#include "base/clone_name.h"

#include <string.h>

static json_object *describe(const char *lineage, json_object *app, const char *node) {
    json_object *entry = json_new_object(), *traits = json_get(app, "traits");
    const char *slot = strrchr(json_get_text_or(traits, "replica", ""), '.');
    json_set_shared(entry, "id", json_get(app, "container"));
    json_set_shared(entry, "app", json_get(traits, "name"));
    json_set_text(entry, "node", node);
    json_set_text(entry, "lineage", lineage);
    json_set_shared(entry, "project", json_get(traits, "project"));
    json_set_shared(entry, "service", json_get(traits, "service"));
    json_set_text(entry, "slot", slot ? slot + 1 : NULL);
    json_set_int(entry, "removed", json_get_int(app, "removed"));
    json_set_shared(entry, "had_finished", json_get(app, "had_finished"));
    json_set_shared(entry, "was_stopped", json_get(app, "was_stopped"));
    return entry;
}

json_object *removed_list(const struct call *call) {
    const struct local_apps *local_apps = call->services.local_apps;
    auto_json *present = json_new_object();
    json_each_member (member, local_apps->entries)
        json_set_bool(present, entry_of(json_member_value(member)).lineage, true);
    json_object *removed = json_new_array();
    json_each_member (member, call->services.history->apps) {
        json_object *app = json_member_value(member);
        if (json_get(app, "container") &&
            !clone_id_of(json_get_text(json_get(app, "traits"), "name")) &&
            !json_get(present, json_member_key(member)) &&
            key_reaches(call->caller->key, json_get_text_or(json_get(app, "traits"), "name", "")))
            json_push(removed, describe(json_member_key(member), app, local_apps_node(local_apps)));
    }
    return removed;
}
