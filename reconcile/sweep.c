#include "reconcile/sweep.h"

#include "base/clone_name.h"
#include "base/text.h"
#include "base/timer.h"
#include "docker/containers.h"
#include "docker/inspect.h"
#include "reconcile/plan/identity.h"

// A container that is going may hold a volume or a network for a moment more.
enum { MAX_TRIES = 30 };
static const double TRY_AGAIN = 0.1;

struct sweep {
    struct op op;
    struct op *step;
    struct docker *docker;
    struct sweep_request request;
    char *id;
    json_object *doomed; // { name, path }; a sandbox has no name
    size_t next;
    int tries;
    struct error failure;
};

static void sweep_free(struct op *op) {
    struct sweep *sweep = CONTAINER_OF(op, struct sweep, op);
    op_cancel(&sweep->step);
    json_object_put(sweep->doomed);
    free(sweep->id);
    free(sweep);
}

static void sweep_end(struct sweep *sweep, const struct error *err) {
    op_end(&sweep->op);
    sweep->request.done(sweep->request.owner, err);
    op_free(&sweep->op);
}

static void remove_next(void *owner);

static void on_removed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct sweep *sweep = owner;
    bool has_failed = err && err->kind != ERR_NOT_FOUND;
    if (has_failed && err->kind != ERR_DISCONNECTED && ++sweep->tries < MAX_TRIES) {
        timer_start(&sweep->step, TRY_AGAIN, remove_next, sweep);
        return;
    }
    if (has_failed)
        sweep->failure = *err;
    sweep->next++;
    sweep->tries = 0;
    timer_start(&sweep->step, 0, remove_next, sweep);
}

static void remove_next(void *owner) {
    struct sweep *sweep = owner;
    json_object *item = json_at(sweep->doomed, sweep->next);
    if (json_get(item, "name") && sweep->request.each && !sweep->tries)
        sweep->request.each(sweep->request.owner, json_get_text(item, "name"));
    if (!item)
        sweep_end(sweep, sweep->failure.kind ? &sweep->failure : NULL);
    else if (sweep->request.dry_run)
        on_removed(sweep, NULL, NULL);
    else
        docker_call(sweep->docker, &sweep->step,
                    &(struct docker_request){ "DELETE", json_get_text(item, "path"), .timeout = 600,
                                              .done = on_removed, .owner = sweep });
}

static bool is_labelled(const struct sweep *sweep, json_object *labels) {
    const char *id = json_get_text(labels, sweep->request.label);
    return id && (!sweep->id || text_is(id, sweep->id));
}

static void add(struct sweep *sweep, const char *kind, const char *name, bool is_told,
                const char *query) {
    json_object *item = json_push_object(sweep->doomed);
    auto_free char *escaped = text_url_escape(name);
    json_set_text(item, "name", is_told ? name : NULL);
    json_set_format(item, "path", "/%s/%s%s", kind, escaped, query);
}

static void add_if_ours(struct sweep *sweep, const char *kind, json_object *listed) {
    if (text_starts(json_get_text(listed, "Name"), "sidebox-") &&
        is_labelled(sweep, json_get(listed, "Labels")))
        add(sweep, kind, json_get_text(listed, "Name"), true, "");
}

static void on_volumes(void *owner, const struct docker_reply *reply, const struct error *err) {
    json_each (volume, json_get(reply->json, "Volumes"))
        add_if_ours(owner, "volumes", volume);
    if (err)
        sweep_end(owner, err);
    else
        remove_next(owner);
}

static void on_networks(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct sweep *sweep = owner;
    json_each (network, reply->json)
        add_if_ours(sweep, "networks", network);
    if (err)
        sweep_end(sweep, err);
    else
        docker_list_volumes(sweep->docker, &sweep->step, on_volumes, sweep);
}

static void on_containers(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct sweep *sweep = owner;
    if (err)
        sweep_end(sweep, err);
    else
        docker_call(
            sweep->docker, &sweep->step,
            &(struct docker_request){ .path = "/networks", .done = on_networks, .owner = sweep });
}

// An image can give any container the label, but not the name.
static void on_container(void *owner, json_object *listed) {
    struct sweep *sweep = owner;
    const char *name = container_name(listed),
               *id = json_get_text(container_labels(listed), LABEL_CLONE);
    if (!is_labelled(sweep, container_labels(listed)) || !id ||
        !(text_is(clone_id_of(name), id) || (sweep->id && name_is_parked(name))))
        return;
    add(sweep, "containers", name, true, "?force=1&v=1");
    for (enum role role = 0; role < ROLE_COUNT; role++)
        add(sweep, "containers", sandbox_name(container_id(listed), role).text, false,
            "?force=1&v=1");
}

void sweep_start(const struct site *site, struct op **slot, const struct sweep_request *request) {
    struct sweep *sweep = xalloc(sizeof *sweep);
    *sweep = (struct sweep){ .docker = site->docker,
                             .request = *request,
                             .id = xstrdup(request->id),
                             .doomed = json_new_array() };
    op_begin(&sweep->op, slot, sweep_free);
    if (text_is(request->label, LABEL_CLONE))
        docker_list(site->docker, &sweep->step, 0, on_container, on_containers, sweep);
    else
        docker_list_volumes(site->docker, &sweep->step, on_volumes, sweep);
}
