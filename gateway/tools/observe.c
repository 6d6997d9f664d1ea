#include "gateway/tools/observe.h"

#include <string.h>

#include "base/clone_name.h"
#include "docker/containers.h"
#include "docker/inspect.h"
#include "reconcile/plan/identity.h"

struct inspect {
    struct op op;
    struct op *request;
    struct call *call;
    void (*done)(struct call *call, json_object *app);
};

static void inspect_free(struct op *op) {
    struct inspect *inspect = CONTAINER_OF(op, struct inspect, op);
    op_cancel(&inspect->request);
    free(inspect);
}

int inspect_check(const struct call *call, json_object *app, struct error *err) {
    if (text_is(container_id(app), call->app_id) &&
        key_reaches(call->caller->key, container_name(app)))
        return 0;
    return match_not_found(json_get_text(call->arguments, "app"), err);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct inspect inspect = *(struct inspect *)owner;
    struct error gone;
    op_cancel(inspect.op.slot);
    if (!err || err->kind == ERR_NOT_FOUND)
        err = inspect_check(inspect.call, err ? NULL : reply->json, &gone) < 0 ? &gone : NULL;
    if (!call_failed(inspect.call, err))
        inspect.done(inspect.call, reply->json);
}

void inspect_start(struct call *call, void (*done)(struct call *call, json_object *app)) {
    struct inspect *inspect = xalloc(sizeof *inspect);
    *inspect = (struct inspect){ .call = call, .done = done };
    op_begin(&inspect->op, &call->step, inspect_free);
    docker_inspect(call->services.site->docker, &inspect->request, call->app_id, on_inspected,
                   inspect);
}

struct neighbours {
    struct op op;
    struct op *listing;
    struct call *call;
    json_object *apps, *in_use;
    neighbours_done *done;
};

static void neighbours_free(struct op *op) {
    struct neighbours *neighbours = CONTAINER_OF(op, struct neighbours, op);
    op_cancel(&neighbours->listing);
    json_object_put(neighbours->apps);
    json_object_put(neighbours->in_use);
    free(neighbours);
}

static void on_container(void *owner, json_object *container) {
    struct neighbours *neighbours = owner;
    const struct call *call = neighbours->call;
    const char *name = container_name(container),
               *project = container_compose_label(container, "project");
    auto_free char *service =
        project && container_compose_label(container, "service")
            ? xformat("%s/%s", project, container_compose_label(container, "service"))
            : NULL;
    json_each_member (member, container_networks(container))
        json_set_bool(neighbours->in_use,
                      json_get_text_or(json_member_value(member), "IPAddress", "none"), true);
    if (service) {
        json_set_bool(neighbours->in_use, project, true);
        json_set_bool(neighbours->in_use, service, true);
    }
    const char *asker =
        call->app ? call->app->name : json_get_text(call->arguments, argument_project.name);
    if (!container_is_unreadable(container) && clone_is_same(name, asker) &&
        json_get(call->services.local_apps->entries, container_id(container)) &&
        key_reaches(call->caller->key, name) && !container_is_finished_task(container))
        json_push(neighbours->apps, json_object_get(container));
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct neighbours *neighbours = owner;
    if (call_failed(neighbours->call, err))
        return;
    op_end(&neighbours->op);
    neighbours->done(neighbours->call, neighbours->apps, neighbours->in_use);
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
    *neighbours = (struct neighbours){
        .call = call, .apps = json_new_array(), .in_use = json_new_object(), .done = done
    };
    op_begin(&neighbours->op, &call->step, neighbours_free);
    local_apps_refresh(call->services.local_apps, &neighbours->listing, on_apps_known, neighbours);
}

void compose_describe(json_object *result, json_object *app) {
    if (!container_compose_label(app, "service"))
        return;
    json_object *compose = json_set_object(result, "compose");
    json_set_text(compose, "project", container_compose_label(app, "project"));
    json_set_text(compose, "service", container_compose_label(app, "service"));
    json_object *files = json_set_array(compose, "files");
    auto_free char *listed = xstrdup(container_compose_label(app, "project.config_files"));
    for (char *rest = listed, *file; (file = strsep(&rest, ","));)
        json_push_text(files, file);
}

char *compose_advise(json_object *app, bool may_configure) {
    const char *files = container_compose_label(app, "project.config_files");
    const char *swarm_service =
        json_get_text(container_labels(app), "com.docker.swarm.service.name");
    if (swarm_service)
        return xformat("by its owner, in the Swarm service %.200s", swarm_service);
    if (may_configure)
        return xstrdup("with sandbox_configure_app");
    if (container_compose_label(app, "service"))
        return xformat("by its owner, in service %.200s of %.400s",
                       container_compose_label(app, "service"), files ? files : "its compose file");
    return xstrdup("by its owner, in the command that created the container");
}
