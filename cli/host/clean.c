// `sidebox clean`.
#include <stdio.h>

#include "base/alloc.h"
#include "cli/host/engine.h"
#include "cli/run.h"
#include "reconcile/steps.h"

// A listing does not say enough of the mounts for a safe removal.
static int remove_sandbox(const struct site *site, const char *id, struct error *err) {
    auto_json *sandbox = engine_query(site, docker_inspect, id, err);
    struct outcome removal = { 0 };
    if (sandbox)
        step_remove(site, &removal.op, sandbox, engine_note_outcome, &removal);
    if (sandbox && engine_await(&removal, err) == 0)
        return 0;
    return err->kind == ERR_NOT_FOUND || err->kind == ERR_CONFLICT ? 0
                                                                   : -1; // another writer's doing
}

int run_clean(const struct config *config, char *const *words, struct error *err) {
    auto_site site = { 0 };
    auto_json *containers =
        engine_open(&site, config, err) < 0 ? NULL : engine_list_containers(&site, err);
    int code = containers ? 0 : EXIT_FAILURE;
    json_each (container, containers) {
        const char *name = container_name(container);
        struct error failure;
        if (!sandbox_app_id(name, container_labels(container), NULL))
            continue;
        if (config->controller.dry_run ||
            remove_sandbox(&site, container_id(container), &failure) == 0) {
            puts(name);
        } else {
            fprintf(stderr, "sidebox: cannot remove %s: %s\n", name, failure.text);
            code = EXIT_FAILURE;
        }
    }
    return code;
}
