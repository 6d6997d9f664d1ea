// `sidebox toolbox`.
#include <stdio.h>

#include "base/alloc.h"
#include "cli/host/engine.h"
#include "cli/run.h"
#include "reconcile/images.h"
#include "reconcile/plan/platform.h"
#include "reconcile/plan/vm.h"

// Gives the image, inspected, or NULL.
static json_object *provide(const struct site *site, const struct image *image, bool rebuilds,
                            struct error *err) {
    auto_json *present = engine_query(site, docker_inspect_image, image->name, err);
    if (present ? !rebuilds : err->kind != ERR_NOT_FOUND)
        return TAKE(present);
    struct outcome fetched = { 0 };
    images_fetch(site->images, &fetched.op, image, rebuilds, engine_note_outcome, &fetched);
    return engine_await(&fetched, err) < 0
               ? NULL
               : engine_query(site, docker_inspect_image, image->name, err);
}

int run_toolbox(const struct config *config, char *const *words, struct error *err) {
    auto_site site = { 0 };
    if (engine_open(&site, config, err) < 0 ||
        (config->vm && platform_check_vm(docker_info(site.docker), err) < 0))
        return EXIT_FAILURE;
    const char *guest = config->vm ? config->policy.image : NULL;
    auto_free char *name = guest ? xstrdup(guest) : policy_toolbox_name(&config->policy);
    auto_json *image = provide(&site, &(struct image){ name, guest ? IMAGE_PULLED : IMAGE_TOOLBOX },
                               config->rebuild && !guest, err);
    if (!image)
        return EXIT_FAILURE;
    if (config->vm) {
        xreplace(&name, vm_image_name(&config->policy, image));
        auto_json *built =
            provide(&site, &(struct image){ name, IMAGE_VM, image }, config->rebuild, err);
        if (!built)
            return EXIT_FAILURE;
    }
    if (config->rebuild)
        fputs("Sandboxes that exist keep the old image until `sidebox reset` or `sidebox clean`.\n",
              stderr);
    puts(name);
    return 0;
}
