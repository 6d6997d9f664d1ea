#include "reconcile/steps.h"

#include "docker/archive.h"
#include "reconcile/app_user.h"
#include "reconcile/image_search.h"
#include "reconcile/payload.h"

enum { STOP_SECONDS = 2 };

struct write {
    struct op op;
    struct docker *docker;
    struct op *request;
    json_object *container; // the app of a create, and otherwise the sandbox
    json_object *image;
    char *made_from;
    struct blueprint *blueprint;
    struct app_user user;
    size_t next_mount;
    char *created; // its ID
    op_done *done;
    void *owner;
};

static void write_free(struct op *op) {
    struct write *write = CONTAINER_OF(op, struct write, op);
    op_cancel(&write->request);
    json_object_put(write->container);
    json_object_put(write->image);
    free(write->made_from);
    free(write->created);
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

static void write_finish(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct write *write = owner;
    op_end(&write->op);
    write->done(write->owner, err);
    op_free(&write->op);
}

static void create(struct write *write);

static void on_unusable_removed(void *owner, const struct docker_reply *reply,
                                const struct error *err) {
    if (err)
        write_finish(owner, reply, err);
    else
        create(owner);
}

static void on_tried(void *owner, const struct archive_stat *stat, const struct error *err) {
    struct write *write = owner;
    struct blueprint *blueprint = write->blueprint;
    auto_free char *file = archive_find_nested_file(err);
    if (file && blueprint_drop_holder(blueprint, file))
        docker_remove(write->docker, &write->request, write->created,
                      !mounts_name_volume(&blueprint->mounts), on_unusable_removed, write);
    else
        write_finish(write, NULL, NULL);
}

// A 404 here is about the app or a mount, or the image was pruned a moment ago: inspect again.
static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct write *write = owner;
    struct error other;
    // An app keeps running after a bind's source has been deleted, and should still get a sandbox.
    if (err && blueprint_drop_missing(write->blueprint, write->container, err->text)) {
        create(write);
        return;
    }
    // The runner goes in by an archive request, so one is tried while the mounts can still change.
    if (!err && mounts_nest_in_read_only(&write->blueprint->mounts)) {
        xreplace(&write->created, xstrdup(container_id(reply->json)));
        archive_stat(write->docker, &write->request, "", write->created, "/", on_tried, write);
        return;
    }
    if (err && err->kind == ERR_NOT_FOUND) {
        error_format(&other, ERR_UNAVAILABLE, "%s", err->text);
        err = &other;
    }
    write_finish(write, reply, err);
}

// With no answer the guess stands, and if that is wrong the sandbox does not start. An Engine that
// will never answer leaves nothing to cover.
static void on_covered_mount(void *owner, const struct archive_stat *stat,
                             const struct error *err) {
    struct write *write = owner;
    struct mounts *mounts = &write->blueprint->mounts;
    struct mount *mount = &mounts->items[write->next_mount - 1];
    auto_free char *file = archive_find_nested_file(err), *cover = mounts_cover(mounts, mount);
    if (stat)
        mount->is_file = stat->type != TAR_DIRECTORY;
    else if (text_is(file, mount->path))
        mount->is_file = true;
    else if (file)
        mounts_withhold_holder(mounts, cover);
    create(write);
}

static void create(struct write *write) {
    const struct mounts *mounts = &write->blueprint->mounts;
    const char *app_id = container_id(write->container);
    while (write->next_mount < mounts->count) {
        const struct mount *mount = &mounts->items[write->next_mount++];
        auto_free char *cover = text_is(mount->type, "bind") ? mounts_cover(mounts, mount) : NULL;
        if (cover) {
            archive_stat(write->docker, &write->request, "", app_id, mount->path, on_covered_mount,
                         write);
            return;
        }
    }
    auto_json *body = blueprint_request(write->blueprint, write->container, write->image,
                                        write->made_from, &write->user);
    docker_create(write->docker, &write->request, sandbox_name(app_id, write->blueprint->role).text,
                  body, on_created, write);
}

static void create_as(void *owner, const struct app_user *user, const struct error *err) {
    struct write *write = owner;
    write->user = *user;
    if (err)
        on_created(write, NULL, err);
    else
        create(write);
}

static void on_image(void *owner, const struct image *image, json_object *inspected,
                     const struct error *err) {
    struct write *write = owner;
    struct app_user numbered = { 0 };
    struct error not_numbers;
    write->image = json_object_get(inspected);
    write->made_from = xstrdup(image->name);
    if (err)
        write_finish(write, NULL, err);
    else if (account_parse(write->blueprint->spec.user, &numbered.account, &not_numbers) == 0)
        create_as(write, &numbered, NULL);
    else
        app_user_start(write->docker, &write->request, write->container, create_as, write);
}

void step_create(const struct site *site, struct op **slot, struct blueprint *blueprint,
                 json_object *app, op_done *done, void *owner) {
    struct write *write = write_new(site, slot, app, done, owner);
    write->blueprint = blueprint_keep(blueprint);
    image_find(site, &write->request, blueprint_image(blueprint), on_image, write);
}

// This 404 is also how the Engine says that a mount's source is gone, which is no lost race.
static void on_runner_put(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct write *write = owner;
    if (err && err->kind == ERR_NOT_FOUND)
        write_finish(
            owner, reply,
            &(struct error){ ERR_UNAVAILABLE, "it, or the source of one of its mounts, is gone" });
    else if (err)
        write_finish(owner, reply, err);
    else
        docker_start(write->docker, &write->request, container_id(write->container), write_finish,
                     write);
}

void step_start(const struct site *site, struct op **slot, json_object *sandbox,
                const struct payload *payload, op_done *done, void *owner) {
    auto_buf tar = { 0 };
    payload_write(&tar, account_of_sandbox(sandbox), payload);
    struct write *write = write_new(site, slot, sandbox, done, owner);
    docker_put_archive(site->docker, &write->request, container_id(sandbox), &tar, on_runner_put,
                       write);
}

// Killed outright, a debugger's runner would leave its children to the app, as zombies.
static bool needs_gentle_end(json_object *sandbox) {
    enum role role;
    return sandbox_app_id(container_name(sandbox), container_labels(sandbox), &role) &&
           roles[role].joins_processes && state_is_up(container_state(sandbox));
}

void step_kill(const struct site *site, struct op **slot, json_object *sandbox, op_done *done,
               void *owner) {
    struct write *write = write_new(site, slot, sandbox, done, owner);
    if (needs_gentle_end(sandbox))
        docker_stop(site->docker, &write->request, container_id(sandbox), STOP_SECONDS,
                    write_finish, write);
    else
        docker_kill(site->docker, &write->request, container_id(sandbox), write_finish, write);
}

static void remove_container(struct write *write) {
    // v=1 clears away the volumes that the sandbox's image declares. It is sent only when none of
    // the app's volumes is mounted by name, so it can never take one of those.
    bool has_app_volume = false;
    json_each (mount, json_get(json_get(write->container, "HostConfig"), "Mounts"))
        has_app_volume |= text_is(json_get_text(mount, "Type"), "volume");
    docker_remove(write->docker, &write->request, container_id(write->container), !has_app_volume,
                  write_finish, write);
}

// Once it has stopped, the Engine removes it.
static void on_stopped_for_removal(void *owner, const struct docker_reply *reply,
                                   const struct error *err) {
    if (err)
        remove_container(owner);
    else
        write_finish(owner, reply, err);
}

void step_remove(const struct site *site, struct op **slot, json_object *sandbox, op_done *done,
                 void *owner) {
    struct write *write = write_new(site, slot, sandbox, done, owner);
    if (needs_gentle_end(sandbox))
        docker_stop(site->docker, &write->request, container_id(sandbox), STOP_SECONDS,
                    on_stopped_for_removal, write);
    else
        remove_container(write);
}
