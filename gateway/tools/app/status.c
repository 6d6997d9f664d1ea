#include <string.h>

#include "common/wire/gap.h"
#include "gateway/tools/fan_out.h"
#include "reconcile/status.h"

static int by_name(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = strcmp(json_get_text_or(first, "app", ""), json_get_text_or(second, "app", ""));
    return order ? order
                 : strcmp(json_get_text_or(first, "id", ""), json_get_text_or(second, "id", ""));
}

// What one runner has found of the host's kernel holds for every container under it.
static void add_runners_word(const struct sessions *sessions, json_object *described) {
    json_object *undo = json_get(described, "undo");
    if (!json_get_bool(undo, "commands") || !sessions->host_gap)
        return;
    json_set_bool(undo, "commands", false);
    json_set_text(undo, "reason", gap_explain(sessions->host_gap));
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    auto_json *all = json_new_array();
    json_each (item, own) {
        json_object *described = json_get(item, "result");
        for (const char *const *field = WORDS("project", "service", "slot", "node"); *field;
             field++)
            json_set_shared(described, *field, json_get(json_get(item, "entry"), *field));
        add_runners_word(call->services.sessions, described);
        if (key_reaches(call->caller->key, json_get_text(described, "app")))
            json_push(all, json_object_get(described));
    }
    json_each (result, peers)
        json_each (app, json_get(result, "apps"))
            if (json_is_object(app))
                json_push(all, json_object_get(app));
    // Two gateways of one host list the same apps.
    json_object_array_sort(all, by_name);
    json_object *apps = json_set_array(call->result, "apps"), *before = NULL;
    json_each (app, all) {
        if (by_name(&app, &before) != 0)
            json_push(apps, json_object_get(app));
        before = app;
    }
    json_each (name, call->app ? NULL : call->services.local_apps->unreadable)
        if (key_reaches(call->caller->key, json_as_text(name)))
            call_note(call, "Container %s: " CONTAINER_UNREADABLE ".", json_as_text(name));
    struct error renamed;
    match_not_found(json_get_text(call->arguments, "app"), &renamed);
    if (!call_failed(call, call->app && !json_length(apps) ? &renamed : NULL))
        call_succeed(call);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    const char *id = entry->id;
    const struct session *session = session_find(call->services.sessions, id, ROLE_SANDBOX);
    status_start(call->services.site, slot, id, session ? session->failure : NULL, done, owner);
}

static void status_run(struct call *call) {
    fan_out_start(call, &(struct fan_out_request){ start_one, .done = on_all });
}

// Lends the value of a field that more than half of the apps have, or NULL. If there is one, it is
// what is left when unlike values cancel each other out.
static json_object *usual_value(json_object *apps, const char *field) {
    json_object *usual = NULL;
    size_t lead = 0, count = 0;
    json_each (app, apps) {
        usual = lead ? usual : json_get(app, field);
        lead = json_object_equal(usual, json_get(app, field)) ? lead + 1 : lead - 1;
    }
    json_each (app, apps)
        count += (size_t)json_object_equal(usual, json_get(app, field));
    return count > 1 && 2 * count > json_length(apps) ? usual : NULL;
}

static json_object *status_abridge(json_object *result) {
    json_object *apps = json_get(result, "apps"), *abridged = json_new_object(),
                *usual = json_set_object(abridged, "each_app_unless_it_says_otherwise");
    for (const char *const *field =
             WORDS("node", "project", "slot", "app_state", "state", "outdated", "image", "user",
                   "profile", "network", "isolation", "limits", "debugger", "undo", "mounts",
                   "reason", "warning");
         *field; field++)
        json_set_shared(usual, *field, usual_value(apps, *field));
    if (!json_first_member(usual)) {
        json_object_put(abridged);
        return NULL;
    }
    json_copy_members(abridged, result);
    json_object *shorter = json_set_array(abridged, "apps");
    json_each (app, apps) {
        json_object *own = json_push_object(shorter);
        json_copy_members(own, app);
        json_each_member (member, usual)
            if (json_object_equal(json_get(app, json_member_key(member)),
                                  json_member_value(member)))
                json_object_object_del(own, json_member_key(member));
            else if (!json_get(app, json_member_key(member)))
                json_set(own, json_member_key(member), NULL);
    }
    return abridged;
}

const struct tool tool_status = {
    .name = "sandbox_status",
    .title = "List apps and their sandboxes",
    .description = "Lists the apps (Docker containers) that this key reaches, each with its "
                   "sandbox's state, limits (not the app's) and mounts. It creates no container.",
    .result =
        "`apps`, each with `app`, `id`, `node`, `project`, `service`, `slot`, `app_state`, "
        "`state` (`running`, `booting`, `stopped`, `pending` or `error`), `reason`, `progress` (of "
        "its "
        "image's pull or build, which a status begins), `outdated` "
        "(settings have changed; `sandbox_reset` applies them), `sandbox`, `image`, `user`, "
        "`profile`, `network`, `isolation` (`container` or `vm`), `accelerator` (of a VM: `kvm`, "
        "or `tcg` for emulation), `limits` (of the sandbox; `not_enforced` names those that the "
        "Engine ignores), `debugger` (`state` of `running`, "
        "`on_demand` or `refused`, and `reason`), `undo` (whether `files` and `commands` are "
        "recorded, and `reason`), and `mounts` (`path`, `type`, `status` of "
        "`shared`, "
        "`moved` or `withheld`, `sandbox_path`, `read_only`, `reason`). `unreachable` lists "
        "the nodes that did not answer, if there are any.",
    .shape = FAN_OUT_SHAPE
    "apps[]{app id node project service slot app_state state reason progress warning "
    "outdated:boolean sandbox image user profile network isolation accelerator limits{of "
    "disk_bytes:integer "
    "memory_bytes:integer cpus:number pids:integer timeout_seconds:number "
    "not_enforced} mounts[]{path type status sandbox_path read_only:boolean reason} "
    "debugger{state reason} undo{files:boolean commands:boolean reason}}",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(&argument_app),
    .covers_all_apps = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS,
    .run = status_run,
    .abridge = status_abridge,
};
