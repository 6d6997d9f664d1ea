#include "reconcile/observe.h"

#include <stdio.h>

#include "base/text.h"
#include "docker/containers.h"
#include "reconcile/image_labels.h"

struct observer {
    struct op op;
    const struct site *site;
    struct op *request;
    char app_id[ID_LENGTH + 1];
    enum role role;
    struct observation observation;
    observe_done *done;
    void *owner;
};

void observation_keep(struct observation *kept, const struct observation *observation) {
    json_object_put(kept->app);
    json_object_put(kept->sandbox);
    *kept = observation
                ? (struct observation){ json_object_get(observation->app),
                                        json_object_get(observation->sandbox), observation->seen }
                : (struct observation){ 0 };
}

static void observer_free(struct op *op) {
    struct observer *observer = CONTAINER_OF(op, struct observer, op);
    op_cancel(&observer->request);
    observation_keep(&observer->observation, NULL);
    free(observer);
}

static void observer_finish(struct observer *observer, const struct error *err) {
    struct observation *observation = &observer->observation;
    observation->seen =
        observed_of(observer->site->policy, observer->app_id, observation->app,
                    observation->sandbox, observer->role, docker_time(observer->site->docker));
    op_end(&observer->op);
    observer->done(observer->owner, err ? NULL : observation, err);
    op_free(&observer->op);
}

// Only the Engine's own "no such container" means that it is gone.
static const struct error *error_in(const struct docker_reply *reply, const struct error *err) {
    static const struct error strange = { ERR_UNAVAILABLE,
                                          "the Engine's description of a container is incomplete" };
    if (err)
        return err->kind == ERR_NOT_FOUND ? NULL : err;
    bool is_whole = text_is_hex(container_id(reply->json), ID_LENGTH) &&
                    json_get(reply->json, "Config") &&
                    json_get_text(json_get(reply->json, "State"), "Status");
    return is_whole ? NULL : &strange;
}

static void on_sandbox(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct observer *observer = owner;
    observer->observation.sandbox = json_object_get(reply->json);
    observer_finish(observer, error_in(reply, err));
}

static void inspect_sandbox(void *owner, const struct error *err) {
    struct observer *observer = owner;
    if (err)
        observer_finish(observer, err);
    else
        docker_inspect(observer->site->docker, &observer->request,
                       sandbox_name(observer->app_id, observer->role).text, on_sandbox, observer);
}

static void on_app(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct observer *observer = owner;
    if ((err = error_in(reply, err))) {
        observer_finish(observer, err);
        return;
    }
    // The Engine also finds a container that is merely named like the ID.
    if (text_is(container_id(reply->json), observer->app_id))
        observer->observation.app = json_object_get(reply->json);
    if (image_labels_must_ask(observer->site, observer->observation.app))
        image_labels_ask(observer->site, &observer->request, observer->observation.app,
                         inspect_sandbox, observer);
    else
        inspect_sandbox(observer, NULL);
}

void observe_start(const struct site *site, struct op **slot, const char *app_id, enum role role,
                   observe_done *done, void *owner) {
    struct observer *observer = xalloc(sizeof *observer);
    *observer = (struct observer){ .site = site, .role = role, .done = done, .owner = owner };
    op_begin(&observer->op, slot, observer_free);
    snprintf(observer->app_id, sizeof observer->app_id, "%s", app_id);
    docker_inspect(site->docker, &observer->request, app_id, on_app, observer);
}
