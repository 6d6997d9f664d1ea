#include "reconcile/image_labels.h"

#include <string.h>

#include "docker/inspect.h"
#include "reconcile/plan/labels.h"

enum { MAX_KNOWN = 1000 };

// Our labels of each image, by its ID, which stands for its content.
static json_object *known;

struct asking {
    struct op op;
    const struct site *site;
    struct op *request;
    json_object *app;
    op_done *done;
    void *owner;
};

static const char *image_of(json_object *app) {
    const char *id = json_get_text(app, "Image");
    return text_starts(id, "sha256:") && text_is_hex(id + strlen("sha256:"), ID_LENGTH) ? id : NULL;
}

bool image_labels_must_ask(const struct site *site, json_object *app) {
    auto_json *ours = labels_pick_ours(container_labels(app));
    if (!image_of(app) || !json_first_member(ours))
        return false;
    json_object *inherited = json_get(known, image_of(app));
    labels_drop_inherited(container_labels(app), inherited, site->policy);
    return !inherited;
}

static void asking_free(struct op *op) {
    struct asking *asking = CONTAINER_OF(op, struct asking, op);
    op_cancel(&asking->request);
    json_object_put(asking->app);
    free(asking);
}

static void on_image(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct asking *asking = owner;
    if (!known || json_object_object_length(known) == MAX_KNOWN) {
        json_object_put(known);
        known = json_new_object();
    }
    if (!err) {
        json_set(known, image_of(asking->app), labels_pick_ours(container_labels(reply->json)));
        image_labels_must_ask(asking->site, asking->app);
    }
    op_end(&asking->op);
    asking->done(asking->owner, err && err->kind != ERR_NOT_FOUND ? err : NULL);
    op_free(&asking->op);
}

void image_labels_ask(const struct site *site, struct op **slot, json_object *app, op_done *done,
                      void *owner) {
    struct asking *asking = xalloc(sizeof *asking);
    *asking =
        (struct asking){ .site = site, .app = json_object_get(app), .done = done, .owner = owner };
    op_begin(&asking->op, slot, asking_free);
    docker_inspect_image(site->docker, &asking->request, image_of(app), on_image, asking);
}
