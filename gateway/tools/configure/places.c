#include "gateway/tools/configure/places.h"

#include "base/clone_name.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/timestamp.h"
#include "gateway/configure/edit.h"
#include "gateway/configure/recreate.h"
#include "gateway/history/rows.h"
#include "gateway/tools/configure/plan.h"

#define COMPOSE "com.docker.compose."

// The member in hand.
struct mover {
    struct call *call;
    json_object *facts, *edit, *mounts; // the third: those that it has
    const char *project;                // NULL unless compose made it
};

bool places_need_volumes(struct call *call) {
    json_each (member, plan_members(call))
        if (json_get(json_get(member, "edit"), "volumes") ||
            json_get(json_get(member, "edit"), "mounts"))
            return true;
    return false;
}

static void on_volumes(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    json_object *volumes = json_set_object(call->scratch, "volumes");
    json_each (volume, json_get(reply->json, "Volumes"))
        json_set_shared(volumes, json_get_text_or(volume, "Name", ""), volume);
    stages_on_done(call, err);
}

void places_list_volumes(struct call *call) {
    docker_list_volumes(call->services.site->docker, &call->step, on_volumes, call);
}

static json_object *find_volume(const struct call *call, const char *name) {
    return json_get(json_get(call->scratch, "volumes"), name);
}

static json_object *find_by_source(json_object *mounts, const char *source) {
    json_each (mount, mounts)
        if (text_is(json_get_text(mount, "source"), source))
            return mount;
    return NULL;
}

// By its source, as the owner wrote that, or by its path.
static json_object *find_bind(const struct mover *mover, const char *typed) {
    const char *folder =
        container_compose_label(json_get(mover->facts, "app"), "project.working_dir");
    auto_free char *path = path_clean(text_starts(folder, "/") ? folder : "/", typed);
    json_object *mount = find_by_source(mover->mounts, path);
    return mount ? mount : edit_mount_at(mover->mounts, typed);
}

// The caller frees the name that the Engine has for it.
static char *name_volume(const struct mover *mover, const char *typed) {
    if (!mover->project || find_by_source(mover->mounts, typed))
        return xstrdup(typed);
    json_each_member (member, json_get(mover->call->scratch, "volumes")) {
        json_object *labels = json_get(json_member_value(member), "Labels");
        if (text_is(json_get_text(labels, COMPOSE "project"), mover->project) &&
            text_is(json_get_text(labels, COMPOSE "volume"), typed))
            return xstrdup(json_member_key(member));
    }
    auto_free char *prefix = xformat("%s_", mover->project), *full = xformat("%s%s", prefix, typed);
    bool is_whole = !find_volume(mover->call, full) &&
                    (text_starts(typed, prefix) || find_volume(mover->call, typed));
    return is_whole ? xstrdup(typed) : TAKE(full);
}

// Another project would take such a volume for its own, with whatever it holds by then.
static bool is_named_for_others(const struct mover *mover, const char *name) {
    json_each (listed, json_get(mover->call->scratch, "listed")) {
        const char *project = container_project(listed);
        if (project && *project && text_starts(name, project) && name[strlen(project)] == '_' &&
            strlen(project) > strlen(mover->project ? mover->project : ""))
            return true;
    }
    return text_starts(name, "sidebox-");
}

static int add_new_volume(const struct mover *mover, const char *name, struct error *err) {
    static struct pattern allowed = { "^[A-Za-z0-9][A-Za-z0-9_.-]{1,200}$" };
    const char *key = mover->project ? name + strlen(mover->project) + 1 : name;
    if (!pattern_is_in(&allowed, key) || text_is_hex(key, ID_LENGTH) ||
        is_named_for_others(mover, name))
        return error_set(err, ERR_INVALID,
                         "volumes: there is no volume %.200s, and a new one cannot have that name. "
                         "Use two or more letters, digits or _ . -, and no other project's name",
                         key);
    auto_json *volume = json_new_object();
    json_set_text(volume, "name", name);
    json_object *labels = json_set_object(volume, "labels");
    json_set_text(labels, COMPOSE "project", mover->project);
    json_set_text(labels, COMPOSE "volume", mover->project ? key : NULL);
    json_push_new(json_ensure_array(mover->call->memory, "new_volumes"), volume);
    return 0;
}

static int resolve_volume(const struct mover *mover, json_object *asked, struct error *err) {
    const char *typed = json_get_text(asked, "source"), *path = json_get_text(asked, "path");
    bool is_path = strchr(typed, '/') || strchr(".~$", *typed);
    auto_free char *name = is_path ? NULL : name_volume(mover, typed);
    json_object *there = edit_mount_at(mover->mounts, path),
                *had = is_path ? find_bind(mover, typed)
                       : text_is(json_get_text(there, "source"), name)
                           ? there
                           : find_by_source(mover->mounts, name);
    if (is_path && !json_get(had, "source"))
        return error_set(err, ERR_FORBIDDEN,
                         "volumes: %.200s is no mount of this app's, and only its owner can bind a "
                         "path of the host. Name a volume",
                         typed);
    if (had && (edit_move_from(mover->edit, json_get_text(had, "path")) ||
                json_get_bool(asked, "read_only") > json_get_bool(had, "read_only")))
        return error_set(err, ERR_INVALID,
                         "volumes: %.200s is mounted already. It can move, once, and stays as "
                         "writable as it is",
                         typed);
    json_object *mount = json_push_object(json_ensure_array(mover->edit, "mounts"));
    json_copy_members(mount, had ? had : asked);
    json_set_text(mount, "path", path);
    if (had) {
        json_set_shared(mount, "from", had == there ? NULL : json_get(had, "path"));
        json_set_bool(mount, "stays", had == there);
        return 0;
    }
    json_set_text(mount, "type", "volume");
    json_set_text(mount, "source", name);
    return find_volume(mover->call, name) ? 0 : add_new_volume(mover, name, err);
}

// What lies in another mount may be there to hide or protect a part of that one.
static int check_leaving(const struct mover *mover, const char *path, struct error *err) {
    json_each (mount, json_get(mover->facts, "mounts"))
        if (json_get_bool(mount, "is_withheld") && text_is(json_get_text(mount, "path"), path))
            return error_set(
                err, ERR_FORBIDDEN,
                "volumes: the mount at %.200s is withheld from keys, so only the owner "
                "can move or replace it",
                path);
    json_each (other, mover->mounts) {
        const char *its = json_get_text_or(other, "path", path);
        if (!text_is(its, path) && (path_within(its, path) || path_within(path, its)))
            return error_set(
                err, ERR_FORBIDDEN,
                "volumes: the mounts at %.200s and %.200s lie one in the other, so only "
                "the owner can move or replace them",
                path, its);
    }
    return 0;
}

static int check_mount(const struct mover *mover, json_object *mount, struct error *err) {
    const char *path = json_get_text(mount, "path"), *from = json_get_text(mount, "from");
    json_object *there =
        edit_move_from(mover->edit, path) ? NULL : edit_mount_at(mover->mounts, path);
    if (json_get_bool(mount, "stays"))
        return 0;
    if (there && !text_is(json_get_text(there, "type"), "volume"))
        return error_set(
            err, ERR_FORBIDDEN,
            "volumes: the app has a %s mount at %.200s, which only its owner can remove",
            json_get_text(there, "type"), path);
    if ((from && check_leaving(mover, from, err) < 0) ||
        (there && check_leaving(mover, path, err) < 0))
        return -1;
    if (there)
        call_note(mover->call, "The volume that was at %s keeps its files, which are not copied.",
                  path);
    if (json_get(mount, "source") && !from) {
        json_object *claim = json_push_object(json_ensure_array(mover->call->scratch, "claims"));
        json_set_shared(claim, "mount", mount);
        json_set_text(claim, "project", mover->project);
        json_set_shared(claim, "lineage", json_get(json_get(mover->facts, "entry"), "lineage"));
    }
    return 0;
}

// As for `connect`: the key gains no reach that it did not have.
static bool may_join(const struct call *call, const char *network) {
    json_each (known, json_get(call->scratch, "known")) {
        json_object *app = json_get(known, "app");
        if (json_get_bool(known, "is_open") && container_state(app) == STATE_RUNNING &&
            !clone_id_of(container_name(app)) && json_get(container_networks(app), network))
            return !text_is_one_of(network, WORDS("host", "none"));
    }
    return false;
}

static int resolve_networks(const struct mover *mover, struct error *err) {
    json_object *app = json_get(mover->facts, "app"), *edit = mover->edit;
    json_each (typed, json_get(edit, "joins")) {
        auto_free char *full =
            xformat("%s_%s", mover->project ? mover->project : "", json_as_text(typed));
        json_set_bool(json_get(edit, "networks") ?: json_set_object(edit, "networks"),
                      may_join(mover->call, full) || json_get(container_networks(app), full)
                          ? full
                          : json_as_text(typed),
                      true);
    }
    json_each_member (member, json_get(edit, "networks")) {
        const char *name = json_member_key(member), *mode = container_network_mode(app);
        if (text_starts(mode, "container:") || text_is_one_of(mode, WORDS("host", "none")))
            return error_set(
                err, ERR_FORBIDDEN,
                "networks: the app has no network of its own, which only its owner can "
                "change");
        if (json_object_get_boolean(json_member_value(member)) &&
            !json_get(container_networks(app), name) && !may_join(mover->call, name))
            return error_set(
                err, ERR_FORBIDDEN,
                "networks: no other running app that this key may enter is on a network "
                "'%.200s', so only the operator can do this",
                name);
    }
    return 0;
}

static int resolve(const struct mover *mover, struct error *err) {
    if (clone_id_of(mover->call->app->name) &&
        (json_get(mover->edit, "volumes") || json_get(mover->edit, "joins")))
        return error_set(err, ERR_FORBIDDEN,
                         "a clone can be given no volume or network. To try such a change, make it "
                         "on the real app with rehearse");
    json_each (asked, json_get(mover->edit, "volumes"))
        if (resolve_volume(mover, asked, err) < 0)
            return -1;
    json_each (mount, json_get(mover->edit, "mounts"))
        if (check_mount(mover, mount, err) < 0)
            return -1;
    return resolve_networks(mover, err);
}

static bool has_new_user(const struct call *call, const char *volume) {
    json_each (listed, json_get(call->scratch, "listed"))
        json_each (mounted, json_get(listed, "Mounts"))
            if (text_is(json_get_text(mounted, "Name"), volume) &&
                !json_get_bool(census_known(call, container_id(listed)), "is_open") &&
                json_get_int(listed, "Created") >=
                    json_get_int(call->scratch, "undone_at") / NANOSECONDS)
                return true;
    return false;
}

// An undo puts back what the owner had, and so needs no permit for a volume that is as it was.
static int check_undo(const struct mover *mover, struct error *err) {
    json_each (mount, json_get(mover->edit, "mounts")) {
        const char *name = json_get(mount, "from") ? NULL : json_get_text(mount, "source");
        if (name && (!find_volume(mover->call, name) || has_new_user(mover->call, name)))
            return error_set(
                err, ERR_CHANGED_SINCE,
                "the volume that was at %.200s has since been removed, or given to a container "
                "beyond this key, so nothing was undone",
                json_get_text(mount, "path"));
    }
    return 0;
}

void places_resolve(struct call *call) {
    json_object *facts = plan_facts(call, stages_item(call)), *app = json_get(facts, "app");
    struct mover mover = { call, facts, json_get(stages_item(call), "edit"),
                           json_get(json_get(facts, "own"), "mounts"),
                           recreate_is_of_compose(app, json_get(facts, "image"))
                               ? container_compose_label(app, "project")
                               : NULL };
    struct error err;
    int result = (json_get(call->scratch, "undone") ? check_undo : resolve)(&mover, &err);
    json_object_object_del(mover.edit, "volumes");
    json_object_object_del(mover.edit, "joins");
    stages_on_done(call, result < 0 ? &err : NULL);
}

// Who has a volume, or has had it.
struct users {
    bool are_any, are_beyond_key, have_claimant, may_write;
};

static void add_present_users(const struct call *call, const char *name, struct users *users) {
    json_each (listed, json_get(call->scratch, "listed"))
        json_each (mounted, json_get(listed, "Mounts")) {
            if (!text_is(json_get_text(mounted, "Name"), name))
                continue;
            users->are_any = true;
            users->may_write |= json_get_bool(mounted, "RW");
            users->are_beyond_key |=
                !json_get_bool(census_known(call, container_id(listed)), "is_open");
        }
}

static void add_past_users(const struct call *call, json_object *rows, struct users *users) {
    json_each (row, rows) {
        json_object *entry =
            local_apps_find(call->services.local_apps, json_get_text(row, "lineage"));
        users->are_any = true;
        users->may_write |= !json_get_int(row, "read_only");
        users->have_claimant |=
            json_object_equal(json_get(row, "lineage"), json_get(stages_item(call), "lineage"));
        users->are_beyond_key |=
            entry ? !json_get_bool(census_known(call, entry_of(entry).id), "is_open")
                  : !key_reaches(call->caller->key, json_get_text_or(row, "name", ""));
    }
}

static void on_past_users(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    json_object *claim = stages_item(call), *mount = json_get(claim, "mount"),
                *volume = find_volume(call, json_get_text(mount, "source"));
    const char *project = json_get_text(claim, "project");
    struct users users = { 0 };
    if (stages_failed(call, err))
        return;
    add_present_users(call, json_get_text(mount, "source"), &users);
    add_past_users(call, rows, &users);
    bool is_of_project =
        project && text_is(json_get_text(json_get(volume, "Labels"), COMPOSE "project"), project);
    // The same words for each, since the key is not to learn whose it is.
    if (users.are_beyond_key || !(is_of_project || users.have_claimant) ||
        !text_is(json_get_text(volume, "Driver"), "local") ||
        json_first_member(json_get(volume, "Options"))) {
        stages_refuse(call, ERR_FORBIDDEN,
                      "volumes: %.200s is not a plain volume of this app's or its project's that "
                      "only this key's apps have used. Give a new volume another name",
                      json_get_text(mount, "source"));
        return;
    }
    if (users.are_any && !users.may_write && !json_get_bool(mount, "read_only")) {
        stages_refuse(call, ERR_FORBIDDEN,
                      "volumes: this key's apps have only read %.200s, so add :ro",
                      json_get_text(mount, "source"));
        return;
    }
    stages_next(call);
}

void places_vet(struct call *call) {
    const char *name = json_get_text(json_get(stages_item(call), "mount"), "source");
    if (find_volume(call, name))
        rows_read_volume_users(call->services.history->store, &call->step, name, on_past_users,
                               call);
    else if (json_get(call->arguments, "revision"))
        stages_refuse(
            call, ERR_NOT_FOUND,
            "that revision's volume %.200s has been removed. Name the other fields instead", name);
    else
        stages_next(call);
}

static bool has_open_container(const struct call *call, const char *project, const char *service) {
    json_each (known, json_get(call->scratch, "known"))
        if (json_get_bool(known, "is_open") &&
            text_is(container_compose_label(json_get(known, "app"), "project"), project) &&
            text_is(container_compose_label(json_get(known, "app"), "service"), service))
            return true;
    return false;
}

// A service that has no container now, as behind a profile, would share it once it has one.
void places_vet_in_files(struct call *call) {
    json_object *config = json_get(call->scratch, "config");
    const char *name = json_get_text(json_get(stages_item(call), "mount"), "source");
    json_each_member (service, json_get(config, "services"))
        json_each (mount, json_get(json_member_value(service), "volumes")) {
            json_object *volume =
                json_get(json_get(config, "volumes"), json_get_text_or(mount, "source", ""));
            if (text_is(json_get_text(volume, "name"), name) &&
                !has_open_container(call, json_get_text_or(config, "name", ""),
                                    json_member_key(service))) {
                stages_refuse(call, ERR_FORBIDDEN,
                              "volumes: the project's files give %.200s to a service that this key "
                              "cannot enter. Choose another name",
                              name);
                return;
            }
        }
    stages_next(call);
}
