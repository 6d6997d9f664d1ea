#include "gateway/tools/copies/listing.h"

#include "base/clone_name.h"
#include "base/timestamp.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/copies/taking.h"
#include "gateway/tools/fan_out.h"

static const char *kind_of(const struct call *call) {
    return call->tool->name + strlen("sandbox_");
}

static void describe_snapshot(json_object *described, json_object *copy) {
    json_object *apps = json_set_array(described, "apps"),
                *mounts = json_set_array(described, "mounts");
    json_set_shared(described, "before", json_get(copy, "before"));
    json_each (entry, json_get(copy, "apps"))
        json_push_text(apps, entry_of(entry).name);
    json_each (mount, json_get(copy, "mounts")) {
        json_object *item = json_push_object(mounts);
        json_set_shared(item, "app", json_get(mount, "app"));
        json_set_shared(item, "path", json_get(mount, "path"));
        json_set_shared(item, "size_bytes", json_get(mount, "size"));
    }
}

void copies_describe(json_object *described, json_object *copy) {
    bool is_clone = text_is(json_get_text(copy, "kind"), "clone");
    json_set_shared(described, is_clone ? "clone_id" : "snapshot_id", json_get(copy, "id"));
    json_set_text(described, "time", timestamp_format(json_get_int(copy, "time"), true).text);
    json_set_text(described, "expires",
                  timestamp_format(json_get_int(copy, "expires"), false).text);
    json_set_int(described, "size_bytes", json_get_int(copy, "size"));
    json_set_shared(described, "key", json_get(copy, "key"));
    json_set_shared(described, "reason", json_get(copy, "reason"));
    if (!is_clone) {
        describe_snapshot(described, copy);
        return;
    }
    json_object *apps = json_set_object(described, "apps");
    json_set_text(described, "project", entry_of(json_get(copy, "entry")).project);
    json_each (entry, json_get(copy, "apps")) {
        auto_free char *original = clone_original_name(entry_of(entry).name);
        json_set_text(apps, original, entry_of(entry).name);
    }
}

// A clone counts as of its original's app and project too.
static bool is_asked_for(const struct call *call, json_object *copy) {
    auto_free char *project = text_tidy(json_get_text_or(call->arguments, "project", ""));
    bool is_clone = text_is(json_get_text(copy, "kind"), "clone");
    json_each (json, json_get(copy, "apps")) {
        struct app_entry entry = entry_of(json);
        auto_free char *name = clone_original_name(entry.name),
                       *of = clone_original_name(entry.project ?: "");
        if (call->app ? text_is(entry.lineage, call->app->lineage) ||
                            (is_clone && text_is(name, call->app->name))
                      : !*project || entry_is_of_project(&entry, project) ||
                            (is_clone && text_is(of, project)))
            return true;
    }
    return false;
}

static int newest_first(const void *a, const void *b) {
    return strcmp(json_get_text_or(*(json_object *const *)b, "time", ""),
                  json_get_text_or(*(json_object *const *)a, "time", ""));
}

static void on_peers(struct call *call, json_object *unused, json_object *peers) {
    auto_free char *plural = xformat("%ss", kind_of(call));
    json_object *all = json_set_array(call->result, plural);
    json_each_member (member, call->services.copies->all) {
        json_object *copy = json_member_value(member);
        if (text_is(json_get_text(copy, "kind"), kind_of(call)) &&
            taking_may_see(copy, call->caller->key) && is_asked_for(call, copy))
            copies_describe(json_push_object(all), copy);
    }
    json_each (result, peers)
        json_each (item, json_get(result, plural))
            json_push_new(all, item);
    json_object_array_sort(all, newest_first);
    call_succeed(call);
}

void copies_list(struct call *call) {
    fan_out_start(call, &(struct fan_out_request){ .done = on_peers });
}

static char *named_id(json_object *arguments) {
    return text_lower(text_tidy(
        json_get_text_or(arguments, "snapshot_id", json_get_text_or(arguments, "clone_id", ""))));
}

json_object *copies_find_named(const struct call *call) {
    auto_free char *id = named_id(call->arguments);
    json_object *copy = copies_find(call->services.copies, id);
    return text_is(json_get_text(copy, "kind"), kind_of(call)) &&
                   taking_may_see(copy, call->caller->key)
               ? copy
               : NULL;
}

int copies_explain_absence(json_object *arguments, struct error *err) {
    auto_free char *id = named_id(arguments);
    return *id ? error_set(err, ERR_NOT_FOUND,
                           "this key sees no %s %.40s. It may have expired, or the ID is not "
                           "whole; list shows those that are kept",
                           json_get(arguments, "clone_id") ? "clone" : "snapshot", id)
               : sources_explain_absence(arguments, err);
}

static void on_removed(void *owner, const struct error *err) {
    if (!call_failed(owner, err))
        call_succeed(owner);
}

void copies_remove_named(struct call *call) {
    json_object *copy = copies_find_named(call);
    const char *id = json_get_text(copy, "id");
    struct error err;
    if (!copy) {
        copies_explain_absence(call->arguments, &err);
        call_fail(call, &err);
    } else if (procedures_want(call->services.procedures, id)) {
        call_refuse(call, ERR_TOO_MANY, "a call is at work with it; try again when that has ended");
    } else {
        json_set_text(call->result, "removed", id);
        copies_remove(call->services.copies, &call->step, id, on_removed, call);
    }
}

bool copies_is_passive(json_object *arguments) {
    return text_is(json_get_text(arguments, "action"), "list");
}

int copies_check_arguments(json_object *arguments, const char *name, struct error *err) {
    const char *action = json_get_text(arguments, "action");
    auto_free char *id = named_id(arguments);
    if (text_is_one_of(action, WORDS("restore", "remove")) && !*id)
        return error_set(err, ERR_INVALID, "action \"%s\" needs a %s; action \"list\" shows them",
                         action, name);
    if (text_is(action, "create") && *id)
        return error_set(err, ERR_INVALID, "action \"create\" takes no %s, and gives one", name);
    json_set_text(arguments, name, *id ? id : NULL);
    return sources_check_target(arguments, err);
}
