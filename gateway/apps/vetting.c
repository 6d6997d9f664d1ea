#include "gateway/apps/vetting.h"

#include "docker/inspect.h"
#include "reconcile/image_labels.h"
#include "reconcile/plan/labels.h"

// Reached only if the events of many removals are lost.
enum { MAX_VERDICTS = 20000 };

static void vet_next(struct vetting *vetting);

static bool is_included(const struct vetting *vetting, json_object *entry) {
    return strings_match(&vetting->site->policy->include, entry_of(entry).name);
}

// Lends the entry of the container in hand, or NULL if that has gone meanwhile.
static json_object *entry_in_hand(const struct vetting *vetting) {
    return json_get(vetting->queue, container_id(vetting->inspected));
}

static void end_turn(struct vetting *vetting, const struct error *err) {
    json_object_object_del(vetting->queue, container_id(vetting->inspected));
    json_drop(&vetting->inspected);
    if (err && err->kind != ERR_NOT_FOUND)
        vetting->failure = *err;
    vet_next(vetting);
}

static void on_image(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct vetting *vetting = owner;
    json_object *entry = entry_in_hand(vetting);
    if (entry && (!err || err->kind == ERR_NOT_FOUND)) {
        history_admit(vetting->history, vetting->inspected, err ? NULL : reply->json);
        json_set_text(entry, "lineage", history_lineage(vetting->history, entry_of(entry).id));
        vetting->passed(vetting, entry);
    }
    end_turn(vetting, err);
}

static void give_verdict(void *owner, const struct error *err) {
    struct vetting *vetting = owner;
    json_object *entry = err ? NULL : entry_in_hand(vetting);
    const char *id = container_id(vetting->inspected);
    bool has_opted_in = labels_opt_in(container_labels(vetting->inspected), false);
    if (entry)
        json_set_bool(vetting->verdicts, id, has_opted_in);
    if (!entry || !(has_opted_in || is_included(vetting, entry)))
        end_turn(vetting, err);
    else if (history_lineage(vetting->history, id))
        on_image(vetting, &(struct docker_reply){ 0 }, NULL);
    else
        docker_inspect_image(vetting->site->docker, &vetting->step,
                             json_get_text_or(vetting->inspected, "Image", "none"), on_image,
                             vetting);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct vetting *vetting = owner;
    if (text_is(container_id(reply->json), container_id(vetting->inspected))) {
        json_object_put(vetting->inspected);
        vetting->inspected = json_object_get(reply->json);
    } else if (!err) {
        give_verdict(vetting, &(const struct error){ ERR_NOT_FOUND });
        return;
    }
    if (!err && image_labels_must_ask(vetting->site, vetting->inspected))
        image_labels_ask(vetting->site, &vetting->step, vetting->inspected, give_verdict, vetting);
    else
        give_verdict(vetting, err);
}

static void vet_next(struct vetting *vetting) {
    const struct lh_entry *first = json_first_member(vetting->queue);
    if (!first) {
        struct error failure = vetting->failure;
        vetting->failure.kind = ERR_NONE;
        vetting->drained(vetting, failure.kind ? &failure : NULL);
        return;
    }
    vetting->inspected = json_new_object();
    json_set_text(vetting->inspected, "Id", json_member_key(first));
    docker_inspect(vetting->site->docker, &vetting->step, json_member_key(first), on_inspected,
                   vetting);
}

bool vetting_admits(struct vetting *vetting, json_object *entry) {
    const char *id = entry_of(entry).id, *lineage = history_lineage(vetting->history, id);
    bool has_passed = is_included(vetting, entry) || json_get_bool(vetting->verdicts, id);
    json_set_text(entry, "lineage", lineage);
    if (has_passed ? lineage != NULL : json_get(vetting->verdicts, id) != NULL)
        return has_passed;
    if (!vetting->verdicts || json_object_object_length(vetting->verdicts) > MAX_VERDICTS) {
        json_object_put(vetting->verdicts);
        vetting->verdicts = json_new_object();
    }
    if (!vetting->queue)
        vetting->queue = json_new_object();
    json_set_shared(vetting->queue, id, entry);
    return false;
}

void vetting_resume(struct vetting *vetting) {
    if (!vetting->step && json_first_member(vetting->queue))
        vet_next(vetting);
}

bool vetting_has_queued(const struct vetting *vetting, const char *id) {
    return json_get(vetting->queue, id);
}

bool vetting_is_idle(const struct vetting *vetting) {
    return !vetting->step && !json_first_member(vetting->queue);
}

void vetting_forget(struct vetting *vetting, const char *id) {
    if (!vetting->queue)
        return;
    json_object_object_del(vetting->queue, id);
    json_object_object_del(vetting->verdicts, id);
}

void vetting_close(struct vetting *vetting) {
    op_cancel(&vetting->step);
    json_object_put(vetting->queue);
    json_object_put(vetting->verdicts);
    json_object_put(vetting->inspected);
}
