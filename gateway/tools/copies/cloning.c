#include "gateway/tools/copies/cloning.h"

#include "base/clone_name.h"
#include "base/path.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "common/wire/paths.h"
#include "docker/download.h"
#include "gateway/configure/clone.h"
#include "gateway/configure/condition.h"
#include "gateway/configure/recreate.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/copies/layer_files.h"
#include "reconcile/sweep.h"

enum {
    MAX_PER_KEY = 5,
    LEAST_MEMORY = 32 << 20,
    MAX_FILE = 64 << 20,
    LONGEST_WAIT_IN_REPEATS = 120
};

static const char *id_of(const struct call *call) {
    return json_get_text(call->memory, "clone_id");
}

static json_object *subjects_of(const struct call *call) {
    return json_get(call->memory, "subjects");
}

static json_object *original_of(const struct call *call, json_object *subject) {
    return json_get(census_known(call, json_get_text(subject, "id")), "app");
}

static struct docker *docker_of(const struct call *call) {
    return call->services.site->docker;
}

void cloning_begin(struct call *call, double lifetime) {
    struct clone_id id = clone_id_new(call->caller->key->digest.hex);
    size_t count = 0;
    json_each_member (member, call->services.copies->all)
        count += clone_id_is_by(json_member_key(member), call->caller->key->digest.hex);
    if (clone_id_of(call->app->name)) {
        stages_refuse(call, ERR_INVALID, "a clone is not cloned; take a snapshot of it instead");
    } else if (count >= MAX_PER_KEY) {
        stages_refuse(call, ERR_TOO_MANY, "this key has %d clones; remove one first", MAX_PER_KEY);
    } else {
        procedure_claim(call, id.text);
        json_set_text(call->memory, "clone_id", id.text);
        json_set_number(call->memory, "lifetime", lifetime);
        json_set_shared(call->memory, "copier_image",
                        json_get(original_of(call, json_at(subjects_of(call), 0)), "Image"));
        json_set_array(call->memory, "targets");
        json_object_object_del(call->memory, "room");
        stages_next(call);
    }
}

static void add_row(struct call *call) {
    json_each (subject, subjects_of(call)) {
        json_object *entry = json_set_object(subject, "clone_entry");
        json_set_format(entry, "app", "%s" CLONE_INFIX "%s", json_get_text(subject, "name"),
                        id_of(call));
        json_set_shared(entry, "node", json_get(json_get(subject, "entry"), "node"));
    }
    auto_json *copy =
        taking_describe(call, id_of(call), "clone", json_get_number(call->memory, "lifetime"));
    json_object *apps = json_set_array(copy, "apps");
    json_each (subject, subjects_of(call))
        json_push(apps, json_object_get(json_get(subject, "clone_entry")));
    json_set_shared(copy, "entry", json_at(apps, 0));
    copies_put(call->services.copies, &call->step, copy, stages_on_stored, call);
}

// What the Engine counts includes the cache of files, which the clone can do without.
static void on_stats(struct call *call, json_object *stats) {
    json_object *memory = json_get(stats, "memory_stats"), *parts = json_get(memory, "stats");
    int64_t used =
        json_get_int(memory, "usage") - json_get_int(parts, "total_inactive_file") -
        (json_get(parts, "total_inactive_file") ? 0 : json_get_int(parts, "inactive_file"));
    json_set_int(call->scratch, "needed_memory",
                 json_get_int(call->scratch, "needed_memory") + MAX(used + used / 4, LEAST_MEMORY));
    stages_next(call);
}

static void weigh_memory(struct call *call) {
    if (state_is_up(container_state(original_of(call, stages_item(call)))))
        stages_look(call, docker_stats, json_get_text(stages_item(call), "id"), on_stats);
    else
        on_stats(call, NULL);
}

static void check_memory(struct call *call) {
    int64_t needed = json_get_int(call->scratch, "needed_memory"),
            available = json_get_int(call->scratch, "free_memory");
    if (needed > available)
        stages_refuse(call, ERR_TOO_LARGE,
                      "the clone would need about %s of memory, and the host has %s available. "
                      "Clone fewer apps",
                      units_format_size(needed).text, units_format_size(available).text);
    else
        stages_next(call);
}

static bool is_file(json_object *source) {
    return text_is(json_get_text(source, "kind"), "file");
}

// A volume cannot be mounted as one file, so each user of such a source gets a copy under its own
// name.
static void name_volumes(struct call *call) {
    json_object *all = json_new_array(), *targets = json_get(call->memory, "targets");
    auto_free char *files = xformat("sidebox-clone-%s-files", id_of(call));
    auto_json *files_name = json_new_bytes(files, strlen(files));
    json_each (source, json_get(call->memory, "sources")) {
        json_each (user, is_file(source) ? json_get(source, "users") : NULL) {
            json_object *own = json_copy(source);
            json_push(json_set_array(own, "users"), json_object_get(user));
            json_set_format(own, "copy", "%s/%zu/%s", files, json_length(all),
                            path_name(json_get_text(user, "path")));
            json_push(all, own);
            json_push_new(targets, files_name);
        }
        if (is_file(source))
            continue;
        json_set_format(source, "copy", "sidebox-clone-%s-%zu", id_of(call), json_length(all));
        json_push(all, json_object_get(source));
        json_push_new(targets, json_get(source, "copy"));
    }
    json_set(call->memory, "sources", all);
    stages_next(call);
}

static void make_volume(struct call *call) {
    auto_json *labels = json_new_object();
    json_set_text(labels, LABEL_CLONE, id_of(call));
    docker_create_volume(docker_of(call), &call->step, json_as_text(stages_item(call)), labels,
                         stages_on_answer, call);
}

static void add_delivery(struct call *call, const char *subject_id, json_object *archive) {
    json_object *delivery = json_push_object(json_ensure_array(call->scratch, "clone_deliveries"));
    json_set_text(delivery, "id", subject_id);
    json_set_shared(delivery, "archive", archive);
}

static bool is_file_in_hand(struct call *call) {
    return is_file(stages_item(call));
}

static void on_file(void *owner, const struct buf *tar, const struct error *err) {
    struct call *call = owner;
    json_object *user = json_at(json_get(stages_item(call), "users"), 0);
    if (err) {
        source_refuse(call, stages_item(call), err->kind,
                      err->kind == ERR_TOO_LARGE ? "it is one file, of over 64 MiB" : err->text);
        return;
    }
    auto_free char *folder = path_clean(json_get_text(user, "path"), "..");
    auto_json *archive = layer_files_pack(folder, tar);
    add_delivery(call, json_get_text(user, "id"), archive);
    stages_next(call);
}

static void fetch_file(struct call *call) {
    auto_free char *path = xformat(PATH_COPIES "/%s", json_get_text(stages_item(call), "copy"));
    download_archive(docker_of(call), &call->step, chore_name(call->companion), path, MAX_FILE,
                     on_file, call);
}

static void on_layer(struct call *call, json_object *archives, json_object *names,
                     const struct error *err) {
    json_each (archive, archives)
        add_delivery(call, json_get_text(stages_item(call), "id"), archive);
    if (err)
        call_note(call, "The clone lacks some of what %s has written to its own container: %s.",
                  json_get_text(stages_item(call), "name"), err->text);
    stages_next(call);
}

static void fetch_secrets(struct call *call) {
    layer_files_fetch(call, stages_item(call), LAYER_CARRIED, on_layer);
}

static bool is_unchanged(struct call *call) {
    return !json_get(stages_item(call), "request");
}

static void fetch_layer(struct call *call) {
    layer_files_fetch(call, stages_item(call), LAYER_LEFT_BEHIND, on_layer);
}

static json_object *find_source(const struct call *call, json_object *subject, const char *path) {
    json_each (source, json_get(call->memory, "sources"))
        json_each (user, json_get(source, "users"))
            if (json_object_equal(json_get(user, "id"), json_get(subject, "id")) &&
                text_is(json_get_text(user, "path"), path))
                return source;
    return NULL;
}

// A bind that was not copied is left out, since it may have been a file or a socket.
static void list_mounts(const struct call *call, json_object *subject, struct cloning *cloning) {
    auto_json *present = container_describe_mounts(cloning->app);
    json_each (mount, json_get(subject, "mounts") ? json_get(subject, "mounts") : present) {
        json_object *source = find_source(call, subject, json_get_text_or(mount, "path", ""));
        if (is_file(source)) {
            json_push_new(cloning->files, json_get(mount, "path"));
        } else if (source || text_is(json_get_text(mount, "type"), "volume")) {
            json_object *item = json_push_object(cloning->mounts);
            json_set_shared(item, "path", json_get(mount, "path"));
            json_set_shared(item, "volume", json_get(source, "copy"));
            json_set_shared(item, "read_only", json_get(mount, "read_only"));
        }
    }
}

static json_object *find_joined(const struct call *call, json_object *subject) {
    json_each (other, subjects_of(call))
        if (recreate_joins(json_get(original_of(call, subject), "HostConfig"), "NetworkMode",
                           json_get_text(other, "id"), json_get_text(other, "name")))
            return other;
    return NULL;
}

// Its image goes by its ID, if the name has come to mean another.
static void write_request(struct call *call, json_object *named_image) {
    json_object *subject = stages_item(call),
                *known = census_known(call, json_get_text(subject, "id")),
                *app = json_get(known, "app"),
                *image = json_get(subject, "image") ?: json_get(known, "image");
    const char *name = json_get_text(json_get(app, "Config"), "Image");
    bool is_named = json_object_equal(json_get(named_image, "Id"), json_get(app, "Image"));
    auto_json *mounts = json_new_array(), *files = json_new_array(),
              *request = json_get(subject, "request")
                             ? json_object_get(json_get(subject, "request"))
                             : recreate_request(&(struct recreation){
                                   app, image, image,
                                   .image = is_named ? name : json_get_text(app, "Image") });
    struct cloning cloning = { id_of(call),
                               app,
                               image,
                               request,
                               mounts,
                               files,
                               json_get_text(json_get(find_joined(call, subject), "clone_entry"),
                                             "app") };
    list_mounts(call, subject, &cloning);
    json_object *own = clone_request(&cloning);
    json_set(subject, "clone_request", own);
    json_object *networks = json_ensure_array(call->scratch, "clone_networks");
    json_each_member (
        first, json_get(json_get(json_get(own, "body"), "NetworkingConfig"), "EndpointsConfig"))
        json_push_new(networks,
                      json_get(json_get(json_get(own, "body"), "HostConfig"), "NetworkMode"));
    json_each_member (endpoint, json_get(own, "endpoints")) {
        auto_json *network =
            json_new_bytes(json_member_key(endpoint), strlen(json_member_key(endpoint)));
        json_object *connection =
            json_push_object(json_ensure_array(call->scratch, "clone_connections"));
        json_push_new(networks, network);
        json_set_shared(connection, "container", json_get(json_get(subject, "clone_entry"), "app"));
        json_set_shared(connection, "network", network);
        json_set_shared(connection, "endpoint", json_member_value(endpoint));
    }
    stages_next(call);
}

static void plan_container(struct call *call) {
    stages_look(
        call, docker_inspect_image,
        json_get_text_or(json_get(original_of(call, stages_item(call)), "Config"), "Image", "none"),
        write_request);
}

static void make_network(struct call *call) {
    auto_json *body = clone_network_request(id_of(call), json_as_text(stages_item(call)));
    docker_create_network(docker_of(call), &call->step, body, stages_on_answer, call);
}

// Compose's label has SERVICE:CONDITION:RESTART for each.
static bool needs(const struct call *call, json_object *subject, json_object *other,
                  const char *condition) {
    const char *service = container_compose_label(original_of(call, other), "service");
    auto_free char *all = xformat(",%s",
                                  container_compose_label(original_of(call, subject), "depends_on")
                                      ?: ""),
                   *one = xformat(",%s:%s", service ? service : ",", condition);
    return strstr(all, one) || (!*condition && find_joined(call, subject) == other);
}

static void put_dependencies_first(struct call *call) {
    json_object *sorted = json_new_array();
    size_t count = json_length(subjects_of(call));
    for (size_t round = 0; json_length(sorted) < count; round++)
        json_each (subject, subjects_of(call)) {
            bool must_wait = json_get(subject, "is_placed");
            json_each (other, round < count ? subjects_of(call) : NULL)
                must_wait |= !json_get(other, "is_placed") && needs(call, subject, other, "");
            if (must_wait)
                continue;
            json_set_bool(subject, "is_placed", true);
            json_push(sorted, json_object_get(subject));
        }
    json_set(call->memory, "subjects", sorted);
    stages_next(call);
}

static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    json_set_shared(json_get(stages_item(call), "clone_entry"), "id", json_get(reply->json, "Id"));
    if (!err)
        json_object_object_del(stages_item(call), "clone_request");
    stages_on_done(call, err);
}

static void create(struct call *call) {
    json_object *subject = stages_item(call);
    docker_create(docker_of(call), &call->step,
                  json_get_text(json_get(subject, "clone_entry"), "app"),
                  json_get(json_get(subject, "clone_request"), "body"), on_created, call);
}

static void connect_to_network(struct call *call) {
    json_object *item = stages_item(call);
    docker_change_network(docker_of(call), &call->step, json_get_text(item, "network"), "connect",
                          json_get_text(item, "container"), json_get(item, "endpoint"),
                          stages_on_answer, call);
}

static void on_delivered(void *owner, const struct error *err) {
    struct call *call = owner;
    auto_free char *path = layer_files_path(json_get(stages_item(call), "archive"));
    if (err)
        call_note(call, "The clone lacks %s: %s.", path, err->text);
    stages_next(call);
}

static void deliver(struct call *call) {
    json_each (subject, subjects_of(call))
        if (json_object_equal(json_get(subject, "id"), json_get(stages_item(call), "id")))
            layer_files_put(call, json_get_text(json_get(subject, "clone_entry"), "id"),
                            json_get(stages_item(call), "archive"), on_delivered);
}

// One that crashed is what a clone is often for. One that was stopped, or has done its job, stays
// so.
static bool is_to_start(struct call *call) {
    json_object *app = original_of(call, stages_item(call));
    return json_get_bool(stages_item(call), "is_needed") ||
           json_get(stages_item(call), "request") || container_state(app) != STATE_EXITED ||
           condition_judge(app, NULL, 0) != CONDITION_SOUND;
}

static bool is_awaited(const struct call *call, json_object *subject, const char *condition) {
    json_each (other, subjects_of(call))
        if (needs(call, other, subject, condition))
            return true;
    return false;
}

static void await_dependency(struct call *call, json_object *clone) {
    json_object *subject = stages_item(call);
    bool is_pending = container_state(clone) == STATE_RUNNING &&
                      (is_awaited(call, subject, "service_completed") ||
                       (is_awaited(call, subject, "service_healthy") &&
                        text_is(container_health_status(clone), "starting")));
    if (!is_pending || procedure_is_asked_to_stop(call) ||
        !stages_repeat(call, LONGEST_WAIT_IN_REPEATS))
        stages_next(call);
}

static void on_started(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    json_object *subject = stages_item(call);
    json_set_bool(subject, "has_started", true);
    json_set_text(subject, "start_error", err ? err->text : NULL);
    stages_look(call, docker_inspect, json_get_text(json_get(subject, "clone_entry"), "id"),
                await_dependency);
}

static void start(struct call *call) {
    if (json_get(stages_item(call), "has_started"))
        on_started(call, NULL, NULL);
    else
        docker_start(docker_of(call), &call->step,
                     json_get_text(json_get(stages_item(call), "clone_entry"), "id"), on_started,
                     call);
}

static void on_apps_known(void *owner, const struct error *err) {
    struct call *call = owner;
    json_object *copy = copies_find(call->services.copies, id_of(call));
    if (stages_failed(call, err))
        return;
    if (!text_is(json_get_text(copy, "state"), "making")) {
        stages_refuse(call, ERR_CHANGED_SINCE, "the clone was removed while it was being made");
        return;
    }
    json_each (subject, subjects_of(call)) {
        json_object *entry = json_get(subject, "clone_entry");
        json_copy_members(entry,
                          json_get(call->services.local_apps->entries, json_get_text(entry, "id")));
    }
    json_set_int(copy, "size", copier_total(call));
    json_set_int(copy, "expires",
                 timestamp_now() +
                     (int64_t)(json_get_number(call->memory, "lifetime") * (double)NANOSECONDS));
    json_set_text(copy, "state", "ready");
    copies_put(call->services.copies, &call->step, copy, stages_on_stored, call);
}

static void finish_row(struct call *call) {
    local_apps_refresh(call->services.local_apps, &call->step, on_apps_known, call);
}

const struct sequence cloning_making = { (const struct stage[]){
    { add_row },
    { weigh_memory, "subjects" },
    { .part = &copier_measuring },
    { check_memory },
    { copier_close },
    { name_volumes },
    { make_volume, "targets" },
    { .part = &copier_passing_first },
    { .part = &copier_passing_last },
    { fetch_file, "sources", is_file_in_hand },
    { copier_close },
    { fetch_secrets, "subjects", .words = "starting the clone" },
    { fetch_layer, "subjects", is_unchanged },
    { put_dependencies_first },
    { plan_container, "subjects" },
    { make_network, "clone_networks" },
    { create, "subjects" },
    { connect_to_network, "clone_connections" },
    { deliver, "clone_deliveries" },
    { start, "subjects", is_to_start },
    { finish_row },
    { 0 },
} };

static void remove_clone(struct call *call) {
    copies_remove(call->services.copies, &call->step, id_of(call), stages_on_done, call);
}

const struct sequence cloning_removing = {
    (const struct stage[]){
        { copier_close },
        { copier_unpause, "writers", copier_may_have_paused },
        { remove_clone },
        { 0 },
    },
    stages_carry_on,
};
