// `sidebox clean`.
#include <stdio.h>

#include "base/alloc.h"
#include "cli/ask.h"
#include "cli/host/engine.h"
#include "cli/run.h"
#include "reconcile/steps.h"
#include "reconcile/sweep.h"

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

struct sweeping {
    struct outcome outcome; // first, since it is the owner too
    bool is_silent;
    int count;
};

static void on_swept(void *owner, const char *name) {
    struct sweeping *sweeping = owner;
    sweeping->count++;
    if (!sweeping->is_silent)
        puts(name);
}

// Returns how many there were, or -1.
static int sweep(const struct site *site, const char *label, bool dry_run, bool is_silent,
                 struct error *err) {
    struct sweeping sweeping = { .is_silent = is_silent };
    sweep_start(
        site, &sweeping.outcome.op,
        &(struct sweep_request){ label, NULL, dry_run, on_swept, engine_note_outcome, &sweeping });
    return engine_await(&sweeping.outcome, err) < 0 ? -1 : sweeping.count;
}

// A snapshot may be the only copy of its data.
static int clean_snapshots(const struct site *site, const struct config *config,
                           struct error *err) {
    int count = sweep(site, LABEL_SNAPSHOT, true, true, err);
    if (count < 0)
        return -1;
    auto_free char *question = xformat("Remove %d snapshot%s too? Their data cannot be got back.",
                                       count, count == 1 ? "" : "s");
    if (config->snapshots || (count && !config->controller.dry_run && ask_person(question)))
        return sweep(site, LABEL_SNAPSHOT, config->controller.dry_run, false, err);
    if (count)
        fprintf(stderr, "sidebox: snapshots kept: %d; --snapshots removes them too\n", count);
    return 0;
}

int run_clean(const struct config *config, char *const *words, struct error *err) {
    auto_site site = { 0 };
    auto_json *containers =
        engine_open(&site, config, err) < 0 ? NULL : engine_list_containers(&site, err);
    int code = containers ? 0 : EXIT_FAILURE;
    json_each (container, containers) {
        const char *name = container_name(container);
        struct error failure;
        if (!sandbox_app_id(name, container_labels(container), NULL) &&
            !container_is_chore(container))
            continue;
        if (config->controller.dry_run ||
            remove_sandbox(&site, container_id(container), &failure) == 0) {
            puts(name);
        } else {
            fprintf(stderr, "sidebox: cannot remove %s: %s\n", name, failure.text);
            code = EXIT_FAILURE;
        }
    }
    return !containers || sweep(&site, LABEL_CLONE, config->controller.dry_run, false, err) < 0 ||
                   clean_snapshots(&site, config, err) < 0
               ? EXIT_FAILURE
               : code;
}
