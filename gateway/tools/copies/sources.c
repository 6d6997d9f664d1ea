#include "gateway/tools/copies/sources.h"

#include "base/clone_name.h"
#include "base/path.h"
#include "gateway/procedures/procedures.h"
#include "reconcile/plan/binds.h"
#include "reconcile/plan/host_paths.h"

enum { MAX_SUBJECTS = 64, MAX_SOURCES = 128 };

const struct argument argument_skip = { "skip", ARGUMENT_LIST,
                                        .help = "Paths of mounts not to copy.",
                                        .audited = AUDITED_AS_SUBJECT };

static bool is_for(const struct call *call, const char *purpose) {
    return text_is(json_get_text(call->memory, "purpose"), purpose);
}

void sources_begin(struct call *call, const char *purpose) {
    json_set_text(call->memory, "purpose", purpose);
    json_set_array(call->memory, "subjects");
    json_set_array(call->memory, "sources");
    json_set_array(call->memory, "writers");
}

static json_object *find_by_id(json_object *list, const char *id) {
    json_each (item, list)
        if (text_is(json_get_text(item, "id"), id))
            return item;
    return NULL;
}

void sources_add_subject(struct call *call, const char *id, bool is_needed) {
    if (find_by_id(json_get(call->memory, "subjects"), id))
        return;
    json_object *subject = json_push_object(json_get(call->memory, "subjects"));
    json_set_text(subject, "id", id);
    json_set_bool(subject, "is_needed", is_needed);
    census_add(call, id, CENSUS_CHECKED);
}

void sources_add_project(struct call *call, const char *project) {
    auto_json *entries = local_apps_entries_for(call->services.local_apps, call->caller->key);
    json_each (json, project ? entries : NULL) {
        struct app_entry entry = entry_of(json);
        if (entry_is_of_project(&entry, project) && !entry.is_finished &&
            !history_is_replaced(call->services.history, entry.id))
            sources_add_subject(call, entry.id, false);
    }
}

static char *named_project(json_object *arguments) {
    return json_get(arguments, "project") ? text_tidy(json_get_text(arguments, "project")) : NULL;
}

bool sources_point_to_project(json_object *arguments, const struct app_entry *entry) {
    auto_free char *project = named_project(arguments);
    return project && entry_is_of_project(entry, project);
}

// With a project the call's app is just one of that, and must be: an approval and a clone's freedom
// from one go by the app.
void sources_add_named(struct call *call) {
    auto_free char *project = named_project(call->arguments);
    if (!project)
        sources_add_subject(call, call->app_id, true);
    else if (entry_is_of_project(call->app, project))
        sources_add_project(call, project);
}

int sources_check_target(json_object *arguments, struct error *err) {
    return json_length(json_get(arguments, argument_skip.name)) > MAX_SOURCES
               ? error_set(err, ERR_TOO_LARGE, "skip takes at most %d mounts", MAX_SOURCES)
               : 0;
}

int sources_explain_absence(json_object *arguments, struct error *err) {
    if (!json_get(arguments, "project"))
        return 0;
    error_format(err, ERR_APP_NOT_FOUND, "this key sees no app of a project '%.200s'",
                 json_get_text(arguments, "project"));
    err->advice = ADVICE_LIST_APPS;
    return -1;
}

json_object *sources_list_locks(const struct call *call) {
    auto_json *entries = local_apps_entries_for(call->services.local_apps, call->caller->key);
    json_object *locks = json_new_array();
    json_each (json, entries) {
        struct app_entry entry = entry_of(json);
        if (sources_point_to_project(call->arguments, &entry))
            json_push_text(locks, entry.lineage);
    }
    return locks;
}

static int admit(struct call *call, json_object *subject, json_object *kept, struct error *err) {
    json_object *known = census_known(call, json_get_text(subject, "id"));
    if (census_check_open(known, json_get_text(call->memory, "purpose"), err) < 0) {
        json_object *left = json_push_object(json_ensure_array(call->result, "left_out"));
        json_set_text(left, "app", container_name(json_get(known, "app")));
        json_set_text(left, "reason", err->text);
        return json_get_bool(subject, "is_needed") ? -1 : 0;
    }
    json_set_text(subject, "name", container_name(json_get(known, "app")));
    json_set_shared(subject, "entry", json_get(known, "entry"));
    if (clone_is_same(json_get_text(subject, "name"), call->app->name))
        json_push(kept, json_object_get(subject));
    return 0;
}

static void admit_subjects(struct call *call) {
    auto_json *kept = json_new_array();
    struct error err;
    error_format(&err, ERR_APP_NOT_FOUND, "this key sees no app of a project '%.200s'",
                 json_get_text_or(call->arguments, "project", ""));
    json_object_object_del(call->result, "left_out");
    json_each (subject, json_get(call->memory, "subjects"))
        if (admit(call, subject, kept, &err) < 0) {
            stages_fail(call, &err);
            return;
        }
    json_set_shared(call->memory, "subjects", kept);
    if (json_length(kept) > MAX_SUBJECTS)
        error_format(&err, ERR_TOO_LARGE, "one call copies at most %d apps", MAX_SUBJECTS);
    stages_on_done(call, json_length(kept) && json_length(kept) <= MAX_SUBJECTS ? NULL : &err);
}

// Where its files are on the host. The caller frees it.
static char *place_of(json_object *mount) {
    const char *source =
        json_get_text_or(mount, "host_path", json_get_text_or(mount, "source", ""));
    auto_free char *named = xformat("/volume %s", json_get_text_or(mount, "volume", ""));
    return path_clean(*source == '/' ? source : named, json_get_text_or(mount, "subpath", "."));
}

json_object *sources_add(struct call *call, json_object *subject, json_object *mount) {
    auto_free char *place = place_of(mount);
    json_object *source = NULL;
    json_each (other, json_get(call->memory, "sources"))
        source = text_is(json_get_text(other, "place"), place) ? other : source;
    if (!source) {
        source = json_push_object(json_get(call->memory, "sources"));
        json_copy_members(source, mount);
        json_set_text(source, "place", place);
        json_set_shared(source, "app", json_get(subject, "name"));
        json_set_shared(source, "lineage", json_get(json_get(subject, "entry"), "lineage"));
    }
    json_set_bool(source, "is_writable",
                  json_get_bool(source, "is_writable") || json_get_bool(mount, "is_writable"));
    json_object *user = json_push_object(json_ensure_array(source, "users"));
    json_set_shared(user, "id", json_get(subject, "id"));
    json_set_shared(user, "app", json_get(subject, "name"));
    json_set_shared(user, "path", json_get(mount, "path"));
    return source;
}

static void list_mounts(struct call *call) {
    json_each (subject, json_get(call->memory, "subjects"))
        json_each (mount, json_get(census_known(call, json_get_text(subject, "id")), "mounts"))
            if (text_is_one_of(json_get_text(mount, "type"), WORDS("bind", "volume")) &&
                !json_get_bool(mount, "controls_host") &&
                (json_get_bool(mount, "is_writable") || is_for(call, SOURCES_FOR_CLONE)))
                sources_add(call, subject, mount);
    stages_next(call);
}

const struct sequence sources_listing = { (const struct stage[]){
    { .part = &census_taking },
    { admit_subjects },
    { list_mounts },
    { 0 },
} };

static bool names(const char *typed, json_object *source) {
    const char *volume = json_get_text(source, "volume"),
               *key = volume ? strchr(volume, '_') : NULL;
    auto_free char *path = *typed == '/' ? path_clean("/", typed) : xstrdup(typed);
    json_each (user, json_get(source, "users")) {
        auto_free char *with_app =
            xformat("%s:%s", json_get_text(user, "app"), json_get_text(user, "path"));
        if (text_is(json_get_text(user, "path"), path) || text_is(with_app, path))
            return true;
    }
    return text_is(volume, path) || (key && text_is(key + 1, path)) ||
           text_is(json_get_text(source, "place"), path);
}

bool source_is_skipped(const struct call *call, json_object *source) {
    json_each (item, json_get(call->arguments, argument_skip.name)) {
        auto_free char *typed = text_tidy(json_as_text(item));
        auto_strings parts = { 0 };
        strings_split(&parts, typed);
        strings_add(&parts, typed);
        for (size_t i = 0; i < parts.count; i++)
            if (names(parts.items[i], source))
                return true;
    }
    return false;
}

void source_refuse(struct call *call, json_object *source, enum error_kind kind, const char *why) {
    stages_refuse(
        call, kind,
        "the mount %.200s of %s cannot be %s: %s. To go on without it, list its path in skip",
        json_get_text(source, "path"), json_get_text(source, "app"),
        json_get_text(call->memory, "purpose"), why);
}

// A restore of the outer one would take the inner one's folder away.
static bool lies_in_another(const struct call *call, json_object *source) {
    json_each (other, is_for(call, SOURCES_FOR_SNAPSHOT) ? json_get(call->memory, "sources") : NULL)
        if (other != source && !source_is_skipped(call, other) &&
            path_within(json_get_text(source, "place"), json_get_text(other, "place")))
            return true;
    return false;
}

// Whoever binds the whole host can write anything, and is no reason to copy nothing.
static bool can_write(const struct call *call, json_object *listed, json_object *source) {
    const char *place = json_get_text(source, "place"),
               *data_root =
                   json_get_text(docker_info(call->services.site->docker), "DockerRootDir");
    json_each (mounted,
               name_is_parked(container_name(listed)) ? NULL : json_get(listed, "Mounts")) {
        auto_free char *other = host_path_read(json_get_text(mounted, "Source"));
        const char *volume = json_get_text(mounted, "Name");
        bool is_same_volume = volume && text_is(json_get_text(source, "volume"), volume),
             overlaps = other && (path_within(other, place) ||
                                  (path_within(place, other) &&
                                   !(text_is(json_get_text(mounted, "Type"), "bind") &&
                                     host_path_gives_control(other, data_root, NULL))));
        if (json_get_bool(mounted, "RW") && (is_same_volume || overlaps))
            return true;
    }
    return false;
}

static void narrow(struct call *call) {
    json_object *kept = json_new_array();
    json_each (source, json_get(call->memory, "sources")) {
        if (source_is_skipped(call, source))
            json_push_new(json_ensure_array(call->result, "skipped"), json_get(source, "path"));
        else if (!lies_in_another(call, source))
            json_push(kept, json_object_get(source));
    }
    json_set(call->memory, "sources", kept);
    json_each (source, kept)
        json_each (listed, json_get(call->scratch, "listed"))
            if (can_write(call, listed, source))
                census_add(call, container_id(listed), CENSUS_GATHERED);
    if (json_length(kept) > MAX_SOURCES)
        stages_refuse(call, ERR_TOO_LARGE, "one call copies at most %d mounts", MAX_SOURCES);
    else
        stages_next(call);
}

static int add_writer(struct call *call, json_object *known, struct error *err) {
    json_object *app = json_get(known, "app"), *writers = json_get(call->memory, "writers");
    enum state state = container_state(app);
    if (find_by_id(writers, container_id(app)))
        return 0;
    if (!procedure_claim(call, entry_of(json_get(known, "entry")).lineage))
        return error_set(err, ERR_TOO_MANY,
                         "another call is at work on %s; try again when it has ended",
                         container_name(app));
    json_object *writer = json_push_object(writers);
    json_set_text(writer, "id", container_id(app));
    json_set_text(writer, "name", container_name(app));
    json_set_shared(writer, "entry", json_get(known, "entry"));
    json_set_shared(writer, "policy", json_get(json_get(app, "HostConfig"), "RestartPolicy"));
    json_set_bool(writer, "was_running", state_is_up(state) || state == STATE_RESTARTING);
    json_set_bool(writer, "was_paused", state == STATE_PAUSED);
    return 0;
}

// What its apps only read is copied for a clone as it is, whoever else may write it.
static void find_writers(struct call *call) {
    json_object *source = stages_item(call);
    const char *host_path = json_get_text(source, "host_path"),
               *why = json_get_text(source, "why_withheld");
    struct error err;
    if (why && !mounts_is_secret_path(json_get_text(source, "path")) &&
        json_get(source, "volume")) {
        source_refuse(call, source, ERR_FORBIDDEN, why);
        return;
    }
    json_each (listed, json_get(call->scratch, "listed")) {
        json_object *known =
            can_write(call, listed, source) ? census_known(call, container_id(listed)) : NULL;
        if (json_get(known, "app") && !json_get_bool(known, "is_open") &&
            json_get_bool(source, "is_writable")) {
            source_refuse(call, source, ERR_FORBIDDEN,
                          "a container that this key may not enter can write it too");
            return;
        }
        if (json_get_bool(known, "is_open") &&
            stages_failed(call, add_writer(call, known, &err) < 0 ? &err : NULL))
            return;
    }
    auto_free char *root =
        host_path ? binds_find_outer(call->services.sessions->host_binds.all, host_path) : NULL;
    json_set_text(source, "root", root);
    stages_next(call);
}

const struct sequence sources_finding_writers = { (const struct stage[]){
    { narrow },
    { .part = &census_taking },
    { find_writers, "sources" },
    { 0 },
} };
