#include "gateway/tools/copies/restoring.h"

#include "gateway/procedures/procedures.h"
#include "gateway/tools/control/act.h"

static json_object *snapshot_of(const struct call *call) {
    return copies_find(call->services.copies, json_get_text(call->memory, "restored_id"));
}

static void add_subjects(struct call *call) {
    sources_begin(call, SOURCES_FOR_RESTORE);
    if (!taking_may_see(snapshot_of(call), call->caller->key)) {
        stages_refuse(call, ERR_NOT_FOUND, "the snapshot has been removed");
        return;
    }
    json_each (stored, json_get(snapshot_of(call), "apps")) {
        json_object *entry = local_apps_find(call->services.local_apps, entry_of(stored).lineage);
        if (entry && census_find_entry(call, entry_of(entry).id))
            sources_add_subject(call, entry_of(entry).id, false);
    }
    if (json_length(json_get(call->memory, "subjects")))
        stages_next(call);
    else
        stages_refuse(call, ERR_APP_NOT_FOUND,
                      "no app of the snapshot has a container now; create them first");
}

// The same files; or else the volume that the app has at that path now, as after `compose down`.
static json_object *find_target(json_object *sources, json_object *mount) {
    json_each (source, sources)
        if (json_object_equal(json_get(source, "place"), json_get(mount, "place")))
            return source;
    json_each (source, sources)
        if (json_get(source, "volume") &&
            json_object_equal(json_get(source, "type"), json_get(mount, "type")) &&
            json_object_equal(json_get(source, "lineage"), json_get(mount, "lineage")) &&
            json_object_equal(json_get(source, "path"), json_get(mount, "path")))
            return source;
    return NULL;
}

static void match_mounts(struct call *call) {
    auto_json *matched = json_new_array();
    json_each (mount, json_get(snapshot_of(call), "mounts")) {
        json_object *source = find_target(json_get(call->memory, "sources"), mount);
        auto_json *lone = json_copy(mount);
        json_push(json_set_array(lone, "users"), json_copy(mount));
        if (source && !json_get(source, "restored_from")) {
            json_set_shared(source, "restored_from", json_get(mount, "copy"));
            json_push(matched, json_object_get(source));
        } else if (!source_is_skipped(call, lone)) {
            source_refuse(call, mount, ERR_CHANGED_SINCE,
                          "no app of this key's can write it any more");
            return;
        }
    }
    json_set_shared(call->memory, "sources", matched);
    stages_next(call);
}

static void check_stoppable(struct call *call) {
    json_object *app = json_get(census_known(call, json_get_text(stages_item(call), "id")), "app");
    struct app_entry entry = entry_of(json_get(stages_item(call), "entry"));
    if (json_get_bool(stages_item(call), "was_running") &&
        (entry.is_task || json_get_bool(json_get(app, "HostConfig"), "AutoRemove")))
        stages_refuse(call, ERR_FORBIDDEN, "%s must be stopped for a restore, and %s", entry.name,
                      entry.is_task ? "only Swarm may stop its task"
                                    : "it was started with --rm, so a stop would delete it");
    else
        stages_next(call);
}

static void on_volume(struct call *call, json_object *volume) {
    if (!volume) {
        stages_refuse(call, ERR_NOT_FOUND, "someone has removed the snapshot's volume");
        return;
    }
    json_push_text(json_get(call->memory, "targets"), json_get_text(volume, "Name"));
    json_set_format(call->memory, "snapshot_before", "the restore of %s",
                    json_get_text(call->memory, "restored_id"));
    stages_next(call);
}

static void find_volume(struct call *call) {
    auto_free char *name = copies_name_volume(json_get_text(call->memory, "restored_id"));
    stages_look(call, docker_inspect_volume, name, on_volume);
}

const struct sequence restoring_planning = { (const struct stage[]){
    { census_list },
    { add_subjects },
    { .part = &sources_listing },
    { match_mounts },
    { .part = &sources_finding_writers },
    { check_stoppable, "writers" },
    { taking_begin },
    { find_volume },
    { 0 },
} };

// When the Engine restarts, it would start a stopped container that has a policy.
static void hold(struct call *call) {
    docker_set_restart_policy(call->services.site->docker, &call->step,
                              json_get_text(stages_item(call), "id"), NULL, stages_on_updated,
                              call);
}

static void release(struct call *call) {
    docker_set_restart_policy(call->services.site->docker, &call->step,
                              json_get_text(stages_item(call), "id"),
                              json_get(stages_item(call), "policy"), stages_on_updated, call);
}

static void stop_if_up(struct call *call, json_object *app) {
    if (state_is_up(container_state(app)) || container_state(app) == STATE_RESTARTING)
        act_start_on(call, json_get(stages_item(call), "entry"), "stop", act_end_stage);
    else
        stages_next(call);
}

static void stop(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), stop_if_up);
}

static bool was_running(struct call *call) {
    return json_get_bool(stages_item(call), "was_running");
}

static void start(struct call *call) {
    act_start_on(call, json_get(stages_item(call), "entry"), "start", act_end_stage);
}

static void stage_source(struct call *call) {
    copier_ask(call, WIRE_STAGE, json_get_text(stages_item(call), "restored_from"), copier_on_done);
}

// What it wrote since would be in no snapshot.
static void on_looked_again(struct call *call, json_object *app) {
    if (app && container_time(app, "StartedAt") != json_get_int(stages_item(call), "started"))
        stages_refuse(call, ERR_CHANGED_SINCE, "someone else has started %s meanwhile",
                      container_name(app));
    else
        stages_next(call);
}

static void look_again(struct call *call) {
    stages_look(call, docker_inspect, json_get_text(stages_item(call), "id"), on_looked_again);
}

const struct sequence restoring_staging = { (const struct stage[]){
    { .part = &taking_starting, .words = "taking a snapshot of what is there" },
    { taking_sync },
    { hold, "writers", .words = "stopping the apps" },
    { stop, "writers" },
    { .part = &taking_finishing },
    { stage_source, "sources", .words = "copying the snapshot" },
    { look_again, "writers" },
    { 0 },
} };

static void on_swapped(void *owner, struct wire_view reply, const struct error *err) {
    enum { MAX_REPEATS = 240 };
    struct call *call = owner;
    if (err)
        op_cancel(&call->companion);
    if (err && stages_repeat(call, err->kind == ERR_DISCONNECTED ? MAX_REPEATS : 3))
        return;
    if (err)
        call_refuse(call, ERR_UNAVAILABLE,
                    "the mount %.200s of %s may be only partly restored, so its apps stay stopped, "
                    "with no restart "
                    "policy: %.400s. Snapshot %s has what was there before",
                    json_get_text(stages_item(call), "path"),
                    json_get_text(stages_item(call), "app"), err->text,
                    json_get_text(call->memory, "snapshot_id"));
    else
        stages_next(call);
}

static void swap_source(struct call *call) {
    copier_ask(call, WIRE_SWAP, json_get_text(stages_item(call), "restored_from"), on_swapped);
}

static void note_commitment(struct call *call) {
    json_set_bool(call->memory, "is_committed", true);
    stages_next(call);
}

static void note_in_history(struct call *call) {
    history_note_restore(call->services.history, json_get_text(stages_item(call), "id"),
                         json_get_text(call->memory, "restored_id"), call->caller->key->name);
    stages_next(call);
}

const struct sequence restoring_swapping = {
    (const struct stage[]){
        { note_commitment },
        { stop, "writers" },
        { swap_source, "sources" },
        { note_in_history, "writers" },
        { release, "writers" },
        { start, "writers", was_running, .words = "starting the apps" },
        { copier_close },
        { 0 },
    },
    stages_carry_on,
};

static void on_discarded(void *owner, struct wire_view reply, const struct error *err) {
    struct call *call = owner;
    if (err)
        op_cancel(&call->companion);
    stages_on_done(call, err && err->kind == ERR_DISCONNECTED ? err : NULL);
}

// Nothing is staged before the snapshot of what is there is whole.
static bool may_have_staged(struct call *call) {
    return !taking_is_unfinished(call);
}

static void discard_source(struct call *call) {
    copier_ask(call, WIRE_DISCARD, json_get_text(stages_item(call), "restored_from"), on_discarded);
}

// It holds what is there anyway, and the disk may need its room.
static void drop_snapshot(struct call *call) {
    copies_remove(call->services.copies, &call->step, json_get_text(call->memory, "snapshot_id"),
                  stages_on_done, call);
}

const struct sequence restoring_giving_up = {
    (const struct stage[]){
        { copier_close },
        { discard_source, "sources", may_have_staged },
        { copier_close },
        { drop_snapshot },
        { release, "writers" },
        { start, "writers", was_running },
        { 0 },
    },
    stages_carry_on,
};
