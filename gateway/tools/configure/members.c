#include "gateway/tools/configure/members.h"

#include "base/clone_name.h"
#include "gateway/apps/match.h"
#include "gateway/configure/flags.h"
#include "gateway/configure/recreate.h"
#include "gateway/filter/mask.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/configure/plan.h"

static int add_by_name(const struct call *call, const char *typed, json_object *entries,
                       struct error *err) {
    auto_free char *name = text_tidy(typed);
    auto_match match = { .name = name, .key = call->caller->key };
    json_each_member (member, call->services.local_apps->entries) {
        struct app_entry entry = entry_of(json_member_value(member));
        match_consider(&match, &entry);
    }
    const struct app_entry *entry =
        match_is_one_service(&match) ? &match.best : match_choose(&match, false, err);
    if (entry)
        json_push_new(entries, entry->json);
    return entry ? 0 : -1;
}

// A replica that has gone since needs no undoing.
static int add_undone(const struct call *call, json_object *app, json_object *entries,
                      struct error *err) {
    json_object *entry = local_apps_find(call->services.local_apps, json_get_text(app, "lineage"));
    if (entry && key_reaches(call->caller->key, entry_of(entry).name))
        json_push_new(entries, entry);
    else if (entry)
        return error_set(err, ERR_FORBIDDEN, "the change was also to an app beyond this key");
    else if (!json_get_bool(app, "is_replica"))
        return error_set(err, ERR_CHANGED_SINCE,
                         "the change was also to an app that has no container now");
    return 0;
}

json_object *members_find_named(const struct call *call, json_object *undone, struct error *err) {
    auto_json *entries = json_new_array();
    auto_strings names = { 0 };
    json_push(entries, json_object_get(call->app->json));
    json_each (item, json_get(call->arguments, argument_apps.name))
        strings_split(&names, json_as_text(item));
    for (size_t i = 0; i < MIN(names.count, PLAN_MAX_MEMBERS + 1); i++)
        if (add_by_name(call, names.items[i], entries, err) < 0)
            return NULL;
    json_each (app, json_get(undone, "apps"))
        if (add_undone(call, app, entries, err) < 0)
            return NULL;
    return TAKE(entries);
}

// Only then does it matter which other apps the key may enter.
static bool needs_neighbours(const struct call *call) {
    json_object *asked = json_get(call->scratch, "asked");
    const char *text = json_line(asked);
    return json_get(asked, "volumes") || json_get(asked, "joins") ||
           json_get(call->scratch, "undone") || json_get(call->arguments, "revision") ||
           mask_find_tag(text, strlen(text));
}

static bool matters(const struct call *call, json_object *listed) {
    json_each (entry, json_get(call->scratch, "named"))
        if (text_is(container_id(listed), entry_of(entry).id) ||
            (entry_of(entry).project &&
             text_is(container_compose_label(listed, "project"), entry_of(entry).project)))
            return true;
    return text_starts(container_network_mode(listed), "container:") ||
           (census_find_entry(call, container_id(listed)) &&
            json_get_bool(call->scratch, "needs_neighbours"));
}

void members_find_known(struct call *call) {
    struct error err;
    json_object *named = members_find_named(call, json_get(call->scratch, "undone"), &err);
    if (stages_failed(call, named ? NULL : &err))
        return;
    json_set(call->scratch, "named", named);
    json_set_bool(call->scratch, "needs_neighbours", needs_neighbours(call));
    json_each (listed, json_get(call->scratch, "listed"))
        if (matters(call, listed))
            census_add(call, container_id(listed),
                       json_get_bool(call->scratch, "needs_neighbours") ? CENSUS_GATHERED
                                                                        : CENSUS_INSPECTED);
    stages_next(call);
}

static json_object *find_member(const struct call *call, const char *id) {
    json_each (member, plan_members(call))
        if (text_is(json_get_text(member, "id"), id))
            return member;
    return NULL;
}

static int check_replaceable(const struct call *call, json_object *known, struct error *err) {
    json_object *app = json_get(known, "app");
    const char *name = container_name(app),
               *service = json_get_text(container_labels(app), "com.docker.swarm.service.name");
    auto_free char *flags = flags_write(json_get(call->scratch, "asked"), FLAGS_OF_SERVICE_UPDATE);
    if (service)
        return error_set(err, ERR_FORBIDDEN,
                         "this app is a Swarm task, which only Swarm may replace. The operator can "
                         "run `docker service update %.700s %.200s`",
                         *flags ? flags : "--rollback", service);
    if (json_get_bool(json_get(app, "HostConfig"), "AutoRemove"))
        return error_set(err, ERR_FORBIDDEN,
                         "%s was started with --rm, so a stop would delete it, and there would be "
                         "no way back. Its owner must run it anew",
                         name);
    if (container_state(app) == STATE_PAUSED || container_state(app) >= STATE_REMOVING)
        return error_set(err, ERR_APP_NOT_RUNNING, "%s is %s; restart it first", name,
                         state_name(container_state(app)));
    if (!json_get(known, "image"))
        return error_set(
            err, ERR_CHANGED_SINCE,
            "the image of %s has been deleted, so its own settings cannot be told from "
            "its image's. Its owner must recreate it",
            name);
    return 0;
}

static json_object *add_member(struct call *call, json_object *known, const char *kind,
                               struct error *err) {
    json_object *entry = json_get(known, "entry"), *app = json_get(known, "app");
    if (!entry && text_is(kind, "named"))
        match_not_found(json_get_text(call->arguments, "app"), err);
    else if (!entry)
        error_format(err, ERR_FORBIDDEN,
                     "a container beyond this key %s, and would have to be replaced too. Ask for a "
                     "key that reaches it; it must also be an app",
                     text_is(kind, "replica") ? "is a replica of this service"
                                              : "shares this app's network or processes");
    else if (!clone_is_same(container_name(app), call->app->name))
        error_format(err, ERR_FORBIDDEN,
                     "a clone and an app that is not of it cannot be changed by one call");
    else if (json_length(plan_members(call)) == PLAN_MAX_MEMBERS)
        error_format(err, ERR_TOO_LARGE, "one call replaces at most %d containers",
                     PLAN_MAX_MEMBERS);
    else if (!procedure_claim(call, entry_of(entry).lineage))
        error_format(err, ERR_TOO_MANY,
                     "another call is at work on %s; try again when it has ended",
                     container_name(app));
    else if (check_replaceable(call, known, err) == 0) {
        json_object *member = json_push_object(plan_members(call));
        json_set_text(member, "id", container_id(app));
        json_set_text(member, "name", container_name(app));
        json_set_shared(member, "entry", entry);
        json_set_text(member, "kind", kind);
        census_add(call, container_id(app), CENSUS_CHECKED);
        return member;
    }
    return NULL;
}

static bool are_replicas(json_object *one, json_object *other) {
    for (const char *const *name = WORDS("project", "service"); *name; name++)
        if (!text_is(container_compose_label(json_get(one, "app"), *name),
                     container_compose_label(json_get(other, "app"), *name) ?: ""))
            return false;
    return recreate_is_of_compose(json_get(one, "app"), json_get(one, "image")) &&
           recreate_is_of_compose(json_get(other, "app"), json_get(other, "image")) &&
           !text_is_any_case(container_compose_label(json_get(other, "app"), "oneoff"), "true");
}

static int add_service(struct call *call, const char *id, struct error *err) {
    json_object *named = census_known(call, id);
    int64_t wave = 0;
    if (find_member(call, id))
        return 0;
    if (!add_member(call, named, "named", err))
        return -1;
    json_each (known, json_get(call->scratch, "known")) {
        if (known == named || !are_replicas(named, known))
            continue;
        json_object *replica = add_member(call, known, "replica", err);
        if (!replica)
            return -1;
        json_set_text(replica, "model", id);
        json_set_int(replica, "wave", ++wave);
    }
    return 0;
}

static json_object *find_leader(const struct call *call, json_object *known) {
    json_object *leader = NULL;
    for (const char *const *field = WORDS(RECREATE_JOINS); !leader && *field; field++)
        leader = plan_find_joined(call, json_get(json_get(known, "app"), "HostConfig"), *field);
    return leader;
}

// Returns how many it has added, or -1.
static int add_followers(struct call *call, struct error *err) {
    int count = 0;
    json_each (known, json_get(call->scratch, "known")) {
        bool is_job =
            text_is_any_case(container_compose_label(json_get(known, "app"), "oneoff"), "true");
        if (is_job || !find_leader(call, known) || find_member(call, json_get_text(known, "id")))
            continue;
        if (!add_member(call, known, "follower", err))
            return -1;
        count++;
    }
    return count;
}

// A member comes after the one whose namespace it joins, and in the same wave.
static void put_leaders_first(struct call *call) {
    json_object *sorted = json_new_array();
    for (size_t round = 0; round < json_length(plan_members(call)); round++)
        json_each (member, plan_members(call)) {
            json_object *leader = find_leader(call, plan_facts(call, member));
            if (json_get(member, "is_placed") || (leader && !json_get(leader, "is_placed")))
                continue;
            json_set_bool(member, "is_placed", true);
            if (leader) {
                json_set_int(member, "wave", json_get_int(leader, "wave"));
                json_set_shared(member, "leader", json_get(leader, "id"));
            }
            json_push(sorted, json_object_get(member));
        }
    json_set(call->memory, "members", sorted);
}

void members_choose(struct call *call) {
    struct error err;
    int added = 0;
    json_set_array(call->memory, "members");
    json_each (entry, json_get(call->scratch, "named"))
        added = added < 0 ? added : add_service(call, entry_of(entry).id, &err);
    while (added >= 0 && (added = add_followers(call, &err)) > 0)
        continue;
    if (stages_failed(call, added < 0 ? &err : NULL))
        return;
    put_leaders_first(call);
    stages_next(call);
}

void members_admit(struct call *call) {
    json_object *member = stages_item(call), *known = plan_facts(call, member);
    struct error err;
    if (stages_failed(call, census_check_open(known, "replaced", &err) < 0 ? &err : NULL))
        return;
    json_set_shared(member, "check", json_get(known, "check"));
    if (!text_is(json_get_text(member, "kind"), "follower"))
        json_set_shared(member, "check", json_get(call->arguments, "check"));
    json_set_shared(member, "skipped", json_get(known, "undo_skip"));
    json_set_bool(member, "keeps_files", json_get_int(known, "undo") != UNDO_OFF);
    json_set_bool(member, "may_lose_files",
                  json_get_int(known, "undo") != UNDO_REQUIRED &&
                      json_get_bool(call->arguments, argument_irreversible.name));
    stages_next(call);
}
