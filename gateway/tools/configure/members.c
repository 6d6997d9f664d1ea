#include "gateway/tools/configure/members.h"

#include "gateway/apps/match.h"
#include "gateway/configure/flags.h"
#include "gateway/configure/recreate.h"
#include "gateway/filter/mask.h"
#include "gateway/procedures/procedures.h"
#include "gateway/sandbox/swaps.h"
#include "gateway/tools/configure/plan.h"
#include "reconcile/gather.h"
#include "reconcile/plan/identity.h"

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

static json_object *find_entry(const struct call *call, const char *id) {
    json_object *entry = json_get(call->services.local_apps->entries, id);
    return entry && key_reaches(call->caller->key, entry_of(entry).name) ? entry : NULL;
}

// Only then does it matter which other apps the key may enter.
static bool needs_neighbours(const struct call *call) {
    json_object *asked = json_get(call->scratch, "asked");
    const char *text = json_line(asked);
    return json_get(asked, "volumes") || json_get(asked, "joins") ||
           json_get(call->arguments, "revision") || mask_find_tag(text, strlen(text));
}

static bool matters(const struct call *call, json_object *listed) {
    json_each (entry, json_get(call->scratch, "named"))
        if (text_is(container_id(listed), entry_of(entry).id) ||
            (entry_of(entry).project &&
             text_is(container_compose_label(listed, "project"), entry_of(entry).project)))
            return true;
    return text_starts(container_network_mode(listed), "container:") ||
           (find_entry(call, container_id(listed)) &&
            json_get_bool(call->scratch, "needs_neighbours"));
}

static void on_container(void *owner, json_object *listed) {
    struct call *call = owner;
    json_set_bool(json_get(call->scratch, "present"), container_id(listed), true);
    json_set_bool(json_get(call->scratch, "present"), container_name(listed), true);
    if (sandbox_app_id(container_name(listed), container_labels(listed), NULL) ||
        container_is_chore(listed))
        return;
    json_push(json_get(call->scratch, "listed"), json_object_get(listed));
    if (matters(call, listed))
        json_set_text(json_push_object(json_get(call->scratch, "known")), "id",
                      container_id(listed));
}

static void on_apps_known(void *owner, const struct error *failure) {
    struct call *call = owner;
    struct error err;
    if (stages_failed(call, failure))
        return;
    json_object *named = members_find_named(call, json_get(call->scratch, "undone"), &err);
    if (stages_failed(call, named ? NULL : &err))
        return;
    json_set(call->scratch, "named", named);
    json_set_bool(call->scratch, "needs_neighbours", needs_neighbours(call));
    json_set_object(call->scratch, "present");
    json_set_array(call->scratch, "listed");
    json_set_array(call->scratch, "known");
    docker_list(call->services.site->docker, &call->step, 0, on_container, stages_on_answer, call);
}

void members_list(struct call *call) {
    local_apps_refresh(call->services.local_apps, &call->step, on_apps_known, call);
}

static void on_image(struct call *call, json_object *image) {
    json_set_shared(stages_item(call), "image", image);
    stages_next(call);
}

static void on_inspected(struct call *call, json_object *app) {
    json_object *known = stages_item(call);
    json_set_shared(known, "app", app);
    if (key_reaches(call->caller->key, container_name(app)))
        json_set_shared(known, "entry", find_entry(call, container_id(app)));
    if (app)
        stages_look(call, docker_inspect_image, json_get_text_or(app, "Image", "none"), on_image);
    else
        stages_next(call);
}

void members_inspect(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_inspected);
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
    json_object *named = plan_known(call, id);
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

bool members_need_gathering(struct call *call) {
    json_object *known = stages_item(call);
    return json_get(known, "entry") && (json_get_bool(call->scratch, "needs_neighbours") ||
                                        find_member(call, json_get_text(known, "id")));
}

static void note_labels(const struct call *call, json_object *member, const struct spec *spec) {
    json_set_text(member, "check", text_is(spec->check, "none") ? NULL : spec->check);
    if (!text_is(json_get_text(member, "kind"), "follower"))
        json_set_shared(member, "check", json_get(call->arguments, "check"));
    json_set_words(member, "skipped", (const char *const *)spec->undo_skip.items);
    json_set_bool(member, "keeps_files", spec->undo != UNDO_OFF);
    json_set_bool(member, "may_lose_files",
                  spec->undo != UNDO_REQUIRED &&
                      json_get_bool(call->arguments, argument_irreversible.name));
}

static void on_binds_checked(void *owner, bool has_exposed, const struct error *err) {
    stages_on_done(owner, err);
}

static void drop_blueprint(void *state) {
    blueprint_drop(*(struct blueprint **)state);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    json_object *known = stages_item(call), *member = find_member(call, json_get_text(known, "id"));
    json_set_bool(known, "is_open", !err && !blueprint->why_closed);
    if (!member) {
        stages_next(call);
    } else if (err || blueprint->why_closed) {
        stages_refuse(call, err && !refused ? ERR_UNAVAILABLE : ERR_FORBIDDEN,
                      "%s cannot be replaced: %s", json_get_text(member, "name"),
                      err ? err->text : blueprint->why_closed);
    } else {
        note_labels(call, member, &blueprint->spec);
        for (size_t i = 0; i < blueprint->mounts.count; i++)
            if (!blueprint->mounts.items[i].target)
                json_push_text(json_ensure_array(known, "withheld"),
                               blueprint->mounts.items[i].path);
        *(struct blueprint **)call_new_state(call, sizeof(void *), drop_blueprint) =
            blueprint_keep(blueprint);
        swaps_check(call->services.sessions, &call->step,
                    &(struct swaps_request){ json_get_text(known, "id"), blueprint,
                                             .checks_sources = true, .done = on_binds_checked,
                                             .owner = call });
    }
}

// This also takes out of the app's labels those that only its image set, and may not.
void members_gather(struct call *call) {
    gather_for_reading(call->services.site, &call->step, json_get(stages_item(call), "app"),
                       ROLE_SANDBOX, on_gathered, call);
}
