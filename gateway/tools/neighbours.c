#include "gateway/tools/neighbours.h"

#include "docker/containers.h"
#include "reconcile/plan/identity.h"

struct neighbours {
    struct op op;
    struct op *listing;
    struct call *call;
    json_object *apps;
    neighbours_done *done;
};

static void neighbours_free(struct op *op) {
    struct neighbours *neighbours = CONTAINER_OF(op, struct neighbours, op);
    op_cancel(&neighbours->listing);
    json_object_put(neighbours->apps);
    free(neighbours);
}

static void on_container(void *owner, json_object *container) {
    struct neighbours *neighbours = owner;
    const struct call *call = neighbours->call;
    const char *name = container_name(container);
    if (!container_is_unreadable(container) &&
        json_get(call->services.local_apps->entries, container_id(container)) &&
        key_reaches(call->caller->key, name) && !container_is_finished_task(container))
        json_push(neighbours->apps, json_object_get(container));
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct neighbours *neighbours = owner;
    if (call_failed(neighbours->call, err))
        return;
    op_end(&neighbours->op);
    neighbours->done(neighbours->call, neighbours->apps);
    op_free(&neighbours->op);
}

// A listing alone does not show whether it was the owner who opted a container in.
static void on_apps_known(void *owner, const struct error *err) {
    struct neighbours *neighbours = owner;
    if (!call_failed(neighbours->call, err))
        docker_list(neighbours->call->services.site->docker, &neighbours->listing, 10, on_container,
                    on_listed, neighbours);
}

void neighbours_start(struct call *call, neighbours_done *done) {
    struct neighbours *neighbours = xalloc(sizeof *neighbours);
    *neighbours = (struct neighbours){ .call = call, .apps = json_new_array(), .done = done };
    op_begin(&neighbours->op, &call->step, neighbours_free);
    local_apps_refresh(call->services.local_apps, &neighbours->listing, on_apps_known, neighbours);
}
