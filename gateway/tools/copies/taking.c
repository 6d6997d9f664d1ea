#include "gateway/tools/copies/taking.h"

#include "base/timestamp.h"
#include "common/wire/paths.h"
#include "gateway/filter/mask.h"
#include "gateway/procedures/procedures.h"
#include "reconcile/sweep.h"

enum { MAX_PER_KEY = 200, LONGEST_REASON = 500, SYNC_SECONDS = 3600 };

static const char *id_of(const struct call *call) {
    return json_get_text(call->memory, "snapshot_id");
}

static json_object *copy_of(const struct call *call) {
    return copies_find(call->services.copies, id_of(call));
}

bool taking_may_see(json_object *copy, const struct key *key) {
    json_each (entry, json_get(copy, "apps"))
        if (!key_reaches(key, entry_of(entry).name))
            return false;
    return text_is(json_get_text(copy, "state"), "ready");
}

json_object *taking_describe(struct call *call, const char *id, const char *kind, double lifetime) {
    json_object *copy = json_new_object(), *apps = json_set_array(copy, "apps");
    const char *reason = json_get_text(call->arguments, argument_reason.name);
    auto_free char *masked = reason ? mask_prose(reason) : NULL;
    json_set_text(copy, "id", id);
    json_set_text(copy, "kind", kind);
    json_set_text(copy, "state", "making");
    json_set_int(copy, "time", timestamp_now());
    json_set_int(copy, "expires", timestamp_now() + (int64_t)(lifetime * (double)NANOSECONDS));
    json_set_text(copy, "key", call->caller->key->name);
    json_set_text(copy, "key_digest", call->caller->key->digest.hex);
    if (masked)
        json_set(copy, "reason", json_new_bytes(masked, strnlen(masked, LONGEST_REASON)));
    json_each (subject, json_get(call->memory, "subjects"))
        json_push(apps, json_object_get(json_get(subject, "entry")));
    json_set_shared(copy, "entry", json_at(apps, 0));
    return copy;
}

static size_t count_of_key(const struct call *call) {
    size_t count = 0;
    json_each_member (member, call->services.copies->all)
        count += text_is(json_get_text(json_member_value(member), "key_digest"),
                         call->caller->key->digest.hex);
    return count;
}

static bool is_for_restore(const struct call *call) {
    return text_is(json_get_text(call->memory, "purpose"), SOURCES_FOR_RESTORE);
}

void taking_begin(struct call *call) {
    json_object *first = json_at(json_get(call->memory, "subjects"), 0);
    struct change_id id = change_id_new(entry_of(json_get(first, "entry")).lineage);
    if (count_of_key(call) >= MAX_PER_KEY && !is_for_restore(call)) {
        stages_refuse(call, ERR_TOO_MANY, "this key has %d snapshots; remove some first",
                      MAX_PER_KEY);
        return;
    }
    auto_free char *volume = copies_name_volume(id.text);
    int number = 0;
    procedure_claim(call, id.text);
    json_set_text(call->memory, "snapshot_id", id.text);
    json_set_shared(
        call->memory, "copier_image",
        json_get(json_get(census_known(call, json_get_text(first, "id")), "app"), "Image"));
    json_push_text(json_set_array(call->memory, "targets"), volume);
    json_each (source, json_get(call->memory, "sources"))
        json_set_format(source, "copy", "%s/%d", volume, number++);
    stages_next(call);
}

// The row comes first, so that whatever is made can be found and removed.
static void add_row(struct call *call) {
    auto_json *copy = taking_describe(call, id_of(call), "snapshot", call->services.copies->keep);
    json_set_text(copy, "before", json_get_text(call->memory, "snapshot_before"));
    json_object_object_del(call->memory, "room");
    if (!is_for_restore(call))
        json_set_int(call->memory, "room", copies_room(call->services.copies, id_of(call)));
    copies_put(call->services.copies, &call->step, copy, stages_on_stored, call);
}

static void make_volume(struct call *call) {
    auto_free char *name = copies_name_volume(id_of(call));
    auto_json *labels = json_new_object();
    json_set_text(labels, LABEL_SNAPSHOT, id_of(call));
    docker_create_volume(call->services.site->docker, &call->step, name, labels, stages_on_answer,
                         call);
}

static void reserve(struct call *call) {
    json_set_int(copy_of(call), "size", copier_total(call));
    stages_next(call);
}

const struct sequence taking_starting = { (const struct stage[]){
    { add_row },
    { make_volume },
    { .part = &copier_measuring },
    { reserve },
    { .part = &copier_passing_first },
    { 0 },
} };

void taking_sync(struct call *call) {
    auto_free char *name = copies_name_volume(id_of(call)),
                   *path = xformat(PATH_COPIES "/%s", name);
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, path);
    if (call->companion)
        chore_ask(call->companion, WIRE_SYNC, &fields, SYNC_SECONDS, copier_on_done, call);
    else
        stages_next(call);
}

static void finish_row(struct call *call) {
    json_object *copy = copy_of(call);
    if (!text_is(json_get_text(copy, "state"), "making")) {
        stages_refuse(call, ERR_CHANGED_SINCE, "the snapshot was removed while it was being taken");
        return;
    }
    json_object *mounts = json_set_array(copy, "mounts");
    json_each (source, json_get(call->memory, "sources")) {
        json_object *mount = json_push_object(mounts);
        for (const char *const *name =
                 WORDS("app", "lineage", "path", "type", "place", "size", "copy");
             *name; name++)
            json_set_shared(mount, *name, json_get(source, *name));
    }
    json_set_int(copy, "size", copier_total(call));
    json_set_text(copy, "state", "ready");
    copies_put(call->services.copies, &call->step, copy, stages_on_stored, call);
}

const struct sequence taking_finishing = { (const struct stage[]){
    { .part = &copier_passing_last },
    { taking_sync },
    { finish_row },
    { 0 },
} };

bool taking_is_unfinished(struct call *call) {
    return id_of(call) && !text_is(json_get_text(copy_of(call), "state"), "ready");
}

static void on_chore_gone(void *owner, const struct error *unused) {
    struct call *call = owner;
    if (taking_is_unfinished(call))
        copies_remove(call->services.copies, &call->step, id_of(call), stages_on_done, call);
    else
        stages_next(call);
}

void taking_abandon(struct call *call) {
    if (call->companion)
        chore_finish(call->companion, on_chore_gone, call);
    else
        on_chore_gone(call, NULL);
}
