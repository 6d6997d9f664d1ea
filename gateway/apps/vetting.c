#include "gateway/apps/vetting.h"

#include "docker/inspect.h"
#include "reconcile/image_labels.h"
#include "reconcile/plan/labels.h"

// Reached only if the events of many removals are lost.
enum { MAX_VERDICTS = 20000 };

static void vet_next(struct vetting *vetting);

static void give_verdict(void *owner, const struct error *err) {
    struct vetting *vetting = owner;
    auto_json *inspected = TAKE(vetting->inspected);
    const char *id = container_id(inspected);
    auto_json *entry = json_object_get(json_get(vetting->queue, id));
    bool has_passed = labels_opt_in(container_labels(inspected), false);
    json_object_object_del(vetting->queue, id);
    if (err && err->kind != ERR_NOT_FOUND)
        vetting->failure = *err;
    if (!err && entry)
        json_set_bool(vetting->verdicts, id, has_passed);
    if (!err && entry && has_passed)
        vetting->passed(vetting, entry);
    vet_next(vetting);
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
    const char *id = entry_of(entry).id;
    if (strings_match(&vetting->site->policy->include, entry_of(entry).name))
        return true;
    if (json_get(vetting->verdicts, id))
        return json_get_bool(vetting->verdicts, id);
    if (!vetting->verdicts || json_object_object_length(vetting->verdicts) > MAX_VERDICTS) {
        json_object_put(vetting->verdicts);
        vetting->verdicts = json_new_object();
    }
    if (!vetting->queue)
        vetting->queue = json_new_object();
    json_set_shared(vetting->queue, id, entry);
    if (vetting_is_idle(vetting))
        vet_next(vetting);
    return false;
}

bool vetting_has_queued(const struct vetting *vetting, const char *id) {
    return json_get(vetting->queue, id);
}

bool vetting_is_idle(const struct vetting *vetting) {
    return !vetting->step;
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
