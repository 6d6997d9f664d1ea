#include "reconcile/image_search.h"

#include "base/json.h"
#include "docker/containers.h"
#include "reconcile/plan/vm.h"

struct search {
    struct op op;
    const struct site *site;
    struct op *step;
    struct image_need need; // its name is ours
    json_object *inspected;
    char *vm_name; // once the sandbox's own image has been found
    int fetches;
    image_found *found; // either this, or the next
    op_done *ensured;
    void *owner;
};

static void search_free(struct op *op) {
    struct search *search = CONTAINER_OF(op, struct search, op);
    op_cancel(&search->step);
    json_object_put(search->inspected);
    free((char *)search->need.name);
    free(search->vm_name);
    free(search);
}

static struct image current(const struct search *search) {
    return search->vm_name
               ? (struct image){ search->vm_name, IMAGE_VM, search->inspected }
               : (struct image){ search->need.name,
                                 search->need.is_toolbox ? IMAGE_TOOLBOX : IMAGE_PULLED };
}

static void search_end(struct search *search, const struct error *err) {
    struct image image = current(search);
    op_end(&search->op);
    if (search->found)
        search->found(search->owner, &image, search->inspected, err);
    else
        search->ensured(search->owner, err);
    op_free(&search->op);
}

static void inspect(struct search *search);

static void on_fetched(void *owner, const struct error *err) {
    struct search *search = owner;
    if (err || search->vm_name || !search->need.is_for_vm)
        search_end(search, err);
    else
        inspect(search);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct search *search = owner;
    struct image image = current(search);
    if (!err && !search->vm_name)
        search->inspected = json_object_get(reply->json);
    if (!err && !search->vm_name && search->need.is_for_vm) {
        search->vm_name = vm_image_name(search->site->policy, search->inspected);
        inspect(search);
    } else if (err && err->kind == ERR_NOT_FOUND && search->ensured && search->fetches++ < 2) {
        images_fetch(search->site->images, &search->step, &image, false, on_fetched, search);
    } else {
        search_end(search, err);
    }
}

static void inspect(struct search *search) {
    docker_inspect_image(search->site->docker, &search->step, current(search).name, on_inspected,
                         search);
}

static void search_start(struct op **slot, struct search given) {
    struct search *search = xalloc(sizeof *search);
    *search = given;
    search->need.name = xstrdup(given.need.name);
    op_begin(&search->op, slot, search_free);
    inspect(search);
}

void image_find(const struct site *site, struct op **slot, struct image_need need,
                image_found *done, void *owner) {
    search_start(slot,
                 (struct search){ .site = site, .need = need, .found = done, .owner = owner });
}

void image_ensure(const struct site *site, struct op **slot, struct image_need need, op_done *done,
                  void *owner) {
    search_start(slot,
                 (struct search){ .site = site, .need = need, .ensured = done, .owner = owner });
}
