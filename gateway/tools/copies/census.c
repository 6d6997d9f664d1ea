#include "gateway/tools/copies/census.h"

#include "gateway/sandbox/swaps.h"
#include "reconcile/gather.h"
#include "reconcile/plan/identity.h"

json_object *census_known(const struct call *call, const char *id) {
    json_each (known, json_get(call->scratch, "known"))
        if (text_is(json_get_text(known, "id"), id))
            return known;
    return NULL;
}

json_object *census_find_entry(const struct call *call, const char *id) {
    json_object *entry = json_get(call->services.local_apps->entries, id);
    return entry && key_reaches(call->caller->key, entry_of(entry).name) ? entry : NULL;
}

static void on_container(void *owner, json_object *listed) {
    struct call *call = owner;
    json_set_bool(json_get(call->scratch, "present"), container_id(listed), true);
    json_set_bool(json_get(call->scratch, "present"), container_name(listed), true);
    if (!sandbox_app_id(container_name(listed), container_labels(listed), NULL) &&
        !container_is_chore(listed))
        json_push(json_get(call->scratch, "listed"), json_object_get(listed));
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (!stages_failed(call, err))
        host_binds_await(&call->services.sessions->host_binds, &call->step, stages_on_done, call);
}

static void on_apps_known(void *owner, const struct error *err) {
    struct call *call = owner;
    if (stages_failed(call, err))
        return;
    json_set_object(call->scratch, "present");
    json_set_array(call->scratch, "listed");
    json_set_array(call->scratch, "known");
    docker_list(call->services.site->docker, &call->step, 0, on_container, on_listed, call);
}

void census_list(struct call *call) {
    local_apps_refresh(call->services.local_apps, &call->step, on_apps_known, call);
}

void census_add(struct call *call, const char *id, enum census_depth depth) {
    json_object *known = census_known(call, id);
    if (!known)
        json_set_text(known = json_push_object(json_get(call->scratch, "known")), "id", id);
    json_set_int(known, "wanted", MAX(json_get_int(known, "wanted"), depth));
}

static bool is_uninspected(struct call *call) {
    return !json_get(stages_item(call), "depth");
}

static void on_image(struct call *call, json_object *image) {
    json_set_shared(stages_item(call), "image", image);
    json_set_int(stages_item(call), "depth", CENSUS_INSPECTED);
    stages_next(call);
}

static void on_inspected(struct call *call, json_object *app) {
    json_object *known = stages_item(call);
    json_set_shared(known, "app", app);
    if (key_reaches(call->caller->key, container_name(app)))
        json_set_shared(known, "entry", census_find_entry(call, container_id(app)));
    if (app)
        stages_look(call, docker_inspect_image, json_get_text_or(app, "Image", "none"), on_image);
    else
        on_image(call, NULL);
}

static void inspect(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_inspected);
}

static bool is_ungathered(struct call *call) {
    json_object *known = stages_item(call);
    return json_get(known, "entry") && json_get_int(known, "depth") < json_get_int(known, "wanted");
}

static const char *find_subpath(json_object *app, const struct mount *mount) {
    json_each (asked, json_get(json_get(app, "HostConfig"), "Mounts"))
        if (text_is(json_get_text(asked, "Target"), mount->path))
            return json_get_text(json_get(asked, "VolumeOptions"), "Subpath");
    return mount->subpath;
}

static void note_blueprint(json_object *known, const struct blueprint *blueprint) {
    const struct spec *spec = &blueprint->spec;
    json_object *mounts = json_set_array(known, "mounts");
    json_set_text(known, "check", text_is(spec->check, "none") ? NULL : spec->check);
    json_set_int(known, "undo", spec->undo);
    json_set_words(known, "undo_skip", (const char *const *)spec->undo_skip.items);
    for (size_t i = 0; i < blueprint->mounts.count; i++) {
        const struct mount *mount = &blueprint->mounts.items[i];
        json_object *item = json_push_object(mounts);
        json_set_text(item, "path", mount->path);
        json_set_text(item, "type", mount->type);
        json_set_text(item, "source", mount->source);
        json_set_text(item, "volume", text_is(mount->type, "volume") ? mount->name : NULL);
        json_set_text(item, "subpath", find_subpath(json_get(known, "app"), mount));
        json_set_text(item, "host_path", mount->host_path);
        json_set_bool(item, "is_writable", mount->is_writable_in_app);
        json_set_bool(item, "controls_host", mount->controls_host);
        json_set_bool(item, "is_withheld", !mount->target);
        json_set_text(item, "why_withheld", mount->target ? NULL : mount->reason);
    }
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
    json_object *known = stages_item(call);
    bool is_checked = json_get_int(known, "wanted") == CENSUS_CHECKED;
    if (stages_failed(call, is_checked && !refused ? err : NULL))
        return;
    json_set_int(known, "depth", json_get_int(known, "wanted"));
    json_set_bool(known, "is_open", !err && !blueprint->why_closed);
    json_set_text(known, "why_closed", err ? err->text : blueprint->why_closed);
    if (!err)
        note_blueprint(known, blueprint);
    if (!is_checked || !json_get_bool(known, "is_open")) {
        stages_next(call);
        return;
    }
    *(struct blueprint **)call_new_state(call, sizeof(void *), drop_blueprint) =
        blueprint_keep(blueprint);
    swaps_check(call->services.sessions, &call->step,
                &(struct swaps_request){ json_get_text(known, "id"), blueprint,
                                         .checks_sources = true, .done = on_binds_checked,
                                         .owner = call });
}

// This also takes out of the app's labels those that only its image set, and may not.
static void gather(struct call *call) {
    gather_for_reading(call->services.site, &call->step, json_get(stages_item(call), "app"),
                       ROLE_SANDBOX, on_gathered, call);
}

const struct sequence census_taking = { (const struct stage[]){
    { inspect, "known", is_uninspected },
    { gather, "known", is_ungathered },
    { 0 },
} };

int census_check_open(json_object *known, const char *verb, struct error *err) {
    return json_get_bool(known, "is_open")
               ? 0
               : error_set(err, ERR_FORBIDDEN, "%s cannot be %s: %s",
                           container_name(json_get(known, "app")), verb,
                           json_get_text_or(known, "why_closed",
                                            "it is no longer an app that this key reaches"));
}
