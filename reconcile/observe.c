#include "reconcile/observe.h"

#include <stdio.h>

#include "base/text.h"

struct looking {
    struct op op;
    struct docker *docker;
    struct op *request;
    char app_id[ID_LENGTH + 1];
    enum role role;
    struct look look;
    look_done *done;
    void *owner;
};

void look_keep(struct look *kept, const struct look *look) {
    json_object_put(kept->app);
    json_object_put(kept->sandbox);
    *kept = look ? (struct look){ json_object_get(look->app), json_object_get(look->sandbox),
                                  look->seen }
                 : (struct look){ 0 };
}

static void looking_free(struct op *op) {
    struct looking *looking = CONTAINER_OF(op, struct looking, op);
    op_cancel(&looking->request);
    look_keep(&looking->look, NULL);
    free(looking);
}

static void finish(struct looking *looking, const struct error *err) {
    struct look *look = &looking->look;
    look->seen = sighting_of(looking->app_id, look->app, look->sandbox, looking->role,
                             docker_time(looking->docker));
    op_end(&looking->op);
    looking->done(looking->owner, err ? NULL : look, err);
    looking_free(&looking->op);
}

// Only the Engine's own "no such container" means that it is gone.
static const struct error *trouble_in(const struct docker_reply *reply, const struct error *err) {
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
    struct looking *looking = owner;
    looking->look.sandbox = json_object_get(reply->json);
    finish(looking, trouble_in(reply, err));
}

static void on_app(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct looking *looking = owner;
    if ((err = trouble_in(reply, err))) {
        finish(looking, err);
        return;
    }
    // The Engine also finds a container that is merely named like the ID.
    if (text_is(container_id(reply->json), looking->app_id))
        looking->look.app = json_object_get(reply->json);
    docker_inspect(looking->docker, &looking->request,
                   sandbox_name(looking->app_id, looking->role).text, on_sandbox, looking);
}

void look_start(struct docker *docker, struct op **slot, const char *app_id, enum role role,
                look_done *done, void *owner) {
    struct looking *looking = xalloc(sizeof *looking);
    *looking = (struct looking){ .docker = docker, .role = role, .done = done, .owner = owner };
    op_begin(&looking->op, slot, looking_free);
    snprintf(looking->app_id, sizeof looking->app_id, "%s", app_id);
    docker_inspect(docker, &looking->request, app_id, on_app, looking);
}
