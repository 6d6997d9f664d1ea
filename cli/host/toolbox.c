// `sidebox toolbox`.
#include <stdio.h>

#include "base/alloc.h"
#include "cli/host/engine.h"
#include "cli/run.h"
#include "reconcile/images.h"

int run_toolbox(const struct config *config, char *const *words, struct error *err) {
    auto_site site = { 0 };
    if (engine_open(&site, config, err) < 0)
        return EXIT_FAILURE;
    auto_free char *name = policy_toolbox_name(&config->policy);
    auto_json *image = engine_query(&site, docker_inspect_image, name, err);
    if (!image && err->kind != ERR_NOT_FOUND)
        return EXIT_FAILURE;
    struct outcome build = { 0 };
    if (!image || config->rebuild)
        images_build_toolbox(site.images, &build.op, config->rebuild, engine_note_outcome, &build);
    if (engine_await(&build, err) < 0)
        return EXIT_FAILURE;
    if (image && config->rebuild)
        fputs("Sandboxes that exist keep the old image until sandbox_reset or `sidebox clean`.\n",
              stderr);
    puts(name);
    return 0;
}
