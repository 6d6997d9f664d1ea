#include "gateway/tools/app/inspect_project.h"

#include "base/timer.h"
#include "docker/containers.h"
#include "gateway/history/rows.h"
#include "gateway/tools/app/inventory.h"
#include "gateway/tools/fan_out.h"
#include "reconcile/plan/identity.h"

// To give sizes, the Engine walks every volume of the host. So its answer is used again for this
// many times as long as it took, and no key can keep the disk busy.
enum { SIZES_LAST = 10 };
static struct {
    json_object *by_name;
    double until;
} sizes;

struct project_inspection {
    struct inventory inventory; // which owns its JSON
    char *project;
    json_object *entries, *peers; // the first by ID
    double asked_at;
};

static void project_inspection_clear(void *state) {
    struct project_inspection *inspection = state;
    const struct inventory *inventory = &inspection->inventory;
    json_object *owned[] = { inventory->apps,   inventory->others,    inventory->volumes,
                             inventory->images, inventory->revisions, inspection->entries,
                             inspection->peers };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_object_put(owned[i]);
    free(inspection->project);
}

static struct project_inspection *inspection_of(void *call) {
    return ((struct call *)call)->state;
}

// Two gateways of one host report the same.
static void add_peers(json_object *result, json_object *peers) {
    for (const char *const *name = WORDS("apps", "volumes", "networks", "images"); *name; name++)
        json_each (peer, peers)
            json_each (item, json_get(peer, *name))
                if (json_is_object(item))
                    json_push_new(json_get(result, *name), item);
}

static void finish(struct call *call) {
    struct project_inspection *inspection = call->state;
    inspection->inventory.sizes = sizes.by_name;
    json_set_text(call->result, "project", inspection->project);
    inventory_describe(call->result, &inspection->inventory);
    add_peers(call->result, inspection->peers);
    if (json_length(json_get(call->result, "apps")) || json_get(call->result, "unreachable"))
        call_succeed(call);
    else
        fan_out_refuse_project(call);
}

static void on_sizes(void *owner, const struct docker_reply *reply, const struct error *err) {
    json_drop(&sizes.by_name);
    sizes.by_name = json_new_object();
    sizes.until = timer_now() + SIZES_LAST * (timer_now() - inspection_of(owner)->asked_at);
    json_each (volume, json_get(reply->json, "Volumes"))
        if (json_get_int(json_get(volume, "UsageData"), "Size") >= 0)
            json_set_shared(sizes.by_name, json_get_text_or(volume, "Name", ""),
                            json_get(json_get(volume, "UsageData"), "Size"));
    if (err)
        call_note(owner, "The volumes' sizes are not shown: %s.", err->text);
    finish(owner);
}

static void on_volumes(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct project_inspection *inspection = call->state;
    inspection->inventory.volumes = json_object_get(json_get(reply->json, "Volumes"));
    inspection->asked_at = timer_now();
    if (call_failed(call, err))
        return;
    if (json_length(inspection->inventory.volumes) && timer_now() >= sizes.until)
        docker_measure_volumes(call->services.site->docker, &call->step, on_sizes, call);
    else
        finish(call);
}

static void on_image(void *owner, json_object *image) {
    json_set_shared(inspection_of(owner)->inventory.images, json_get_text_or(image, "Id", ""),
                    image);
}

static void on_images(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (!call_failed(call, err))
        docker_list_volumes(call->services.site->docker, &call->step, on_volumes, call);
}

static void on_revisions(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    struct project_inspection *inspection = call->state;
    inspection->inventory.revisions = json_object_get(rows);
    json_each (row, rows)
        json_each_member (member, inspection->entries) {
            struct app_entry entry = entry_of(json_member_value(member));
            if (text_is(json_get_text(row, "lineage"), entry.lineage))
                json_set_text(row, "app", entry.name);
        }
    if (!call_failed(call, err))
        docker_list_images(call->services.site->docker, &call->step, on_image, on_images, call);
}

static void on_container(void *owner, json_object *container) {
    struct project_inspection *inspection = inspection_of(owner);
    if (json_get(inspection->entries, container_id(container)) &&
        key_reaches(((struct call *)owner)->caller->key, container_name(container)))
        json_push(inspection->inventory.apps, json_object_get(container));
    else if (!sandbox_app_id(container_name(container), container_labels(container), NULL))
        json_each (mount, json_get(container, "Mounts"))
            json_set_bool(inspection->inventory.others, json_get_text_or(mount, "Name", ""), true);
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    auto_json *lineages = json_new_array();
    json_each_member (member, inspection_of(call)->entries)
        json_push_text(lineages, entry_of(json_member_value(member)).lineage);
    if (!call_failed(call, err))
        rows_read_revisions(call->services.history->store, &call->step, lineages, on_revisions,
                            call);
}

static void on_entries(struct call *call, json_object *own, json_object *peers) {
    struct project_inspection *inspection = call->state;
    inspection->peers = json_object_get(peers);
    json_each (item, own)
        json_set_shared(inspection->entries, entry_of(json_get(item, "entry")).id,
                        json_get(item, "entry"));
    if (json_length(own))
        docker_list(call->services.site->docker, &call->step, 10, on_container, on_listed, call);
    else
        finish(call);
}

void inspect_project_run(struct call *call) {
    struct project_inspection *inspection =
        call_new_state(call, sizeof *inspection, project_inspection_clear);
    inspection->project = text_tidy(json_get_text(call->arguments, "project"));
    inspection->entries = json_new_object();
    inspection->inventory = (struct inventory){ inspection->project, json_new_array(),
                                                json_new_object(), .images = json_new_object() };
    fan_out_start(call,
                  &(struct fan_out_request){ .done = on_entries, .skips_finished_tasks = true });
}
