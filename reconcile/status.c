#include "reconcile/status.h"

struct enquiry {
    struct op op;
    const struct site *site;
    struct op *step;
    struct look look;
    struct blueprint *blueprint;
    char *failure;
    json_object *standing;
    standing_done *done;
    void *owner;
};

static void enquiry_free(struct op *op) {
    struct enquiry *enquiry = CONTAINER_OF(op, struct enquiry, op);
    op_cancel(&enquiry->step);
    look_keep(&enquiry->look, NULL);
    blueprint_drop(enquiry->blueprint);
    json_object_put(enquiry->standing);
    free(enquiry->failure);
    free(enquiry);
}

static void finish(struct enquiry *enquiry, const struct error *err) {
    op_end(&enquiry->op);
    enquiry->done(enquiry->owner, err ? NULL : enquiry->standing, err);
    enquiry_free(&enquiry->op);
}

static void conclude(struct enquiry *enquiry, const char *state, const char *reason) {
    json_set_text(enquiry->standing, "state", state);
    json_set_text(enquiry->standing, "reason", reason);
    finish(enquiry, NULL);
}

static json_object *describe_mounts(const struct mounts *mounts) {
    json_object *list = json_new_array();
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        json_object *item = json_push_object(list);
        json_set_text(item, "path", mount->path);
        json_set_text(item, "type", mount->type);
        json_set_text(item, "status",
                      !mount->target  ? "withheld"
                      : mount->reason ? "moved"
                                      : "shared");
        json_set_text(item, "sandbox_path", mount->target);
        if (mount->target)
            json_set_bool(item, "read_only", mount->read_only);
        json_set_text(item, "reason", mount->reason);
    }
    return list;
}

// An existing sandbox shows what it was made with, which settings may have moved on from.
static void describe(json_object *standing, struct blueprint *blueprint, json_object *sandbox) {
    const struct spec *spec = &blueprint->spec;
    json_object *made = json_get(sandbox, "HostConfig"),
                *limits = json_set_object(standing, "limits");
    json_set_int(limits, "memory_bytes", made ? json_get_int(made, "Memory") : spec->memory);
    json_set_number(limits, "cpus",
                    made ? json_get_number(made, "CpuQuota") /
                               GREATER(json_get_number(made, "CpuPeriod"), 1)
                         : spec->cpus);
    json_set_int(limits, "pids", made ? json_get_int(made, "PidsLimit") : spec->pids);
    json_set_number(limits, "timeout_seconds", spec->timeout);
    json_set_text(standing, "image",
                  json_get_text_or(json_get(sandbox, "Config"), "Image", spec->image));
    json_set_text(standing, "user",
                  json_get_text_or(json_get(sandbox, "Config"), "User", spec->user));
    json_set_text(standing, "profile", spec->locked ? "locked" : "debug");
    json_set_text(standing, "network", spec->no_network ? "none" : "app");
    json_set_bool(
        standing, "outdated",
        sandbox && !text_is(json_get_text(container_labels(sandbox), LABEL_SPEC), blueprint->hash));
    mounts_confirm(&blueprint->mounts, sandbox);
    json_set(standing, "mounts", describe_mounts(&blueprint->mounts));
}

static void on_image(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct enquiry *enquiry = owner;
    auto_free char *missing = xformat(
        "image %s is not on the host. It is being fetched, or cannot be: see the controller's log",
        enquiry->blueprint->spec.image);
    conclude(enquiry, "pending",
             err && err->kind == ERR_NOT_FOUND
                 ? missing
                 : "the controller, or the first call that needs it, makes the sandbox");
}

static void judge(struct enquiry *enquiry) {
    const struct sighting *seen = &enquiry->look.seen;
    const char *start_error =
        json_get_text_or(json_get(enquiry->look.sandbox, "State"), "Error", "");
    enum step next = decide(seen, &(struct history){ 0 }).step;
    if (next == STEP_REPORT) {
        conclude(enquiry, "error",
                 "the sandbox's name is held by a container that sidebox did not make; rename or "
                 "remove it");
    } else if (!sighting_wants_sandbox(seen)) {
        int code = container_exit_code(enquiry->look.app);
        auto_free char *reason =
            xformat("the app is %s (exit code %d)", state_name(seen->app), code);
        conclude(enquiry, "stopped",
                 seen->app != STATE_CREATED ? reason
                 : code ? "the app failed to start; sandbox_inspect_app has its error"
                        : "the app has not been started");
    } else if (next == STEP_NONE) {
        conclude(enquiry, "running", "");
    } else if (enquiry->failure || *start_error) {
        conclude(enquiry, "error", enquiry->failure ? enquiry->failure : start_error);
    } else if (next != STEP_CREATE) {
        conclude(enquiry, "pending",
                 "the controller, or the first call that needs it, starts the sandbox");
    } else {
        auto_free char *path = xformat("/images/%s/json", enquiry->blueprint->spec.image);
        docker_call(enquiry->site->docker, &enquiry->step,
                    &(struct docker_request){ .path = path, .done = on_image, .owner = enquiry });
    }
}

static void on_surveyed(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct enquiry *enquiry = owner;
    if (err) {
        conclude(enquiry, "error", err->text);
        return;
    }
    enquiry->blueprint = blueprint_keep(blueprint);
    describe(enquiry->standing, blueprint,
             enquiry->look.seen.name_is_taken ? NULL : enquiry->look.sandbox);
    judge(enquiry);
}

static void on_look(void *owner, const struct look *look, const struct error *err) {
    struct enquiry *enquiry = owner;
    if (err || !look->app) {
        finish(enquiry, err);
        return;
    }
    look_keep(&enquiry->look, look);
    json_object *standing = enquiry->standing = json_new_object();
    auto_free char *typos = labels_find_typos(container_labels(look->app));
    json_set_text(standing, "app", container_name(look->app));
    json_set_format(standing, "id", "%.12s", container_id(look->app));
    json_set_text(standing, "app_state", state_name(look->seen.app));
    json_set_text(standing, "state", "");
    json_set_text(standing, "reason", "");
    json_set_bool(standing, "outdated", false);
    json_set_text(standing, "sandbox", sandbox_name(container_id(look->app), ROLE_SANDBOX).text);
    json_set_text(standing, "warning", typos);
    survey_start(enquiry->site, &enquiry->step, look->app, ROLE_SANDBOX, on_surveyed, enquiry);
}

void standing_start(const struct site *site, struct op **slot, const char *app_id,
                    const char *failure, standing_done *done, void *owner) {
    struct enquiry *enquiry = xalloc(sizeof *enquiry);
    *enquiry =
        (struct enquiry){ .site = site, .failure = xstrdup(failure), .done = done, .owner = owner };
    op_begin(&enquiry->op, slot, enquiry_free);
    look_start(site->docker, &enquiry->step, app_id, ROLE_SANDBOX, on_look, enquiry);
}
