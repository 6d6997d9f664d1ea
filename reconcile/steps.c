#include "reconcile/steps.h"

#include "reconcile/payload.h"

struct write {
    struct op op;
    struct docker *docker;
    struct op *request;
    json_object *container; // the app of a create, and otherwise the sandbox
    json_object *image;
    struct blueprint *blueprint;
    op_done *done;
    void *owner;
};

static void write_free(struct op *op) {
    struct write *write = CONTAINER_OF(op, struct write, op);
    op_cancel(&write->request);
    json_object_put(write->container);
    json_object_put(write->image);
    blueprint_drop(write->blueprint);
    free(write);
}

static struct write *write_new(const struct site *site, struct op **slot, json_object *container,
                               op_done *done, void *owner) {
    struct write *write = xalloc(sizeof *write);
    *write = (struct write){ .docker = site->docker,
                             .container = json_object_get(container),
                             .done = done,
                             .owner = owner };
    op_begin(&write->op, slot, write_free);
    return write;
}

static void finish(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct write *write = owner;
    op_end(&write->op);
    write->done(write->owner, err);
    write_free(&write->op);
}

static void send_to_sandbox(struct write *write, const char *method, const char *action,
                            const struct buf *tar, docker_done *done) {
    auto_free char *path = xformat("/containers/%s%s", container_id(write->container), action);
    docker_call(write->docker, &write->request,
                &(struct docker_request){
                    .method = method, .path = path, .tar = tar, .done = done, .owner = write });
}

// A 404 here is about the app or a mount, or the image was pruned a moment ago: look again.
static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct error other;
    if (err && err->kind == ERR_NOT_FOUND) {
        error_format(&other, ERR_UNAVAILABLE, "%s", err->text);
        err = &other;
    }
    finish(owner, reply, err);
}

static void create_as(void *owner, struct account account, const struct error *err) {
    struct write *write = owner;
    if (err) {
        on_created(write, NULL, err);
        return;
    }
    auto_json *body = blueprint_request(write->blueprint, write->container, write->image, account);
    auto_free char *path =
        xformat("/containers/create?name=%s",
                sandbox_name(container_id(write->container), write->blueprint->role).text);
    docker_call(
        write->docker, &write->request,
        &(struct docker_request){
            .method = "POST", .path = path, .json = body, .done = on_created, .owner = write });
}

static void on_image(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct write *write = owner;
    struct account account;
    struct error not_numbers;
    write->image = json_object_get(reply->json);
    if (err)
        finish(write, reply, err);
    else if (account_parse(write->blueprint->spec.user, &account, &not_numbers) == 0)
        create_as(write, account, NULL);
    else
        account_of_app(write->docker, &write->request, container_id(write->container),
                       write->blueprint->app_user, create_as, write);
}

void step_create(const struct site *site, struct op **slot, struct blueprint *blueprint,
                 json_object *app, op_done *done, void *owner) {
    struct write *write = write_new(site, slot, app, done, owner);
    write->blueprint = blueprint_keep(blueprint);
    // The name was checked to be fit for a path, and socket proxies match on its slashes.
    auto_free char *path = xformat("/images/%s/json", blueprint->spec.image);
    docker_call(site->docker, &write->request,
                &(struct docker_request){ .path = path, .done = on_image, .owner = write });
}

static void on_runner_put(void *owner, const struct docker_reply *reply, const struct error *err) {
    if (err)
        finish(owner, reply, err);
    else
        send_to_sandbox(owner, "POST", "/start", NULL, finish);
}

void step_start(const struct site *site, struct op **slot, json_object *sandbox,
                bool expects_address, op_done *done, void *owner) {
    auto_buf tar = { 0 };
    payload_write(&tar, account_of_sandbox(sandbox), expects_address);
    send_to_sandbox(write_new(site, slot, sandbox, done, owner), "PUT", "/archive?path=/", &tar,
                    on_runner_put);
}

void step_kill(const struct site *site, struct op **slot, json_object *sandbox, op_done *done,
               void *owner) {
    send_to_sandbox(write_new(site, slot, sandbox, done, owner), "POST", "/kill", NULL, finish);
}

void step_remove(const struct site *site, struct op **slot, json_object *sandbox, op_done *done,
                 void *owner) {
    // v=1 clears away the volumes that the sandbox's image declares. It is sent only when none of
    // the app's volumes is mounted by name, so it can never take one of those.
    bool has_app_volume = false;
    json_each (mount, json_get(json_get(sandbox, "HostConfig"), "Mounts"))
        has_app_volume |= !text_is(json_get_text(mount, "Type"), "bind");
    send_to_sandbox(write_new(site, slot, sandbox, done, owner), "DELETE",
                    has_app_volume ? "?force=1" : "?force=1&v=1", NULL, finish);
}
