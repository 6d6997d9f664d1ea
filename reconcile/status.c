#include "reconcile/status.h"
#include "common/wire/gap.h"
#include "common/wire/vm.h"
#include "reconcile/image_search.h"
#include "reconcile/images.h"
#include "reconcile/plan/platform.h"
#include "reconcile/vm_report.h"

struct query {
    struct op op;
    const struct site *site;
    struct op *step;
    struct observation observation;
    struct blueprint *blueprint;
    char *failure;
    json_object *status;
    status_done *done;
    void *owner;
};

static void query_free(struct op *op) {
    struct query *query = CONTAINER_OF(op, struct query, op);
    op_cancel(&query->step);
    observation_keep(&query->observation, NULL);
    blueprint_drop(query->blueprint);
    json_object_put(query->status);
    free(query->failure);
    free(query);
}

static void query_finish(struct query *query, const struct error *err) {
    op_end(&query->op);
    query->done(query->owner, err ? NULL : query->status, err);
    op_free(&query->op);
}

static void query_conclude(struct query *query, const char *state, const char *reason) {
    json_set_text(query->status, "state", state);
    json_set_text(query->status, "reason", reason);
    query_finish(query, NULL);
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

// A machine's container has other values than its guest.
static void describe_isolation(json_object *status, const struct spec *spec, json_object *sandbox) {
    json_object *limits = json_get(status, "limits");
    bool is_vm = sandbox ? vm_is_hosted_by(sandbox) : spec->is_vm;
    json_set_text(status, "isolation", is_vm ? "vm" : "container");
    if (!is_vm)
        return;
    const char *disk = vm_option(sandbox, VM_OPTION_DISK),
               *pids = vm_option(sandbox, VM_OPTION_PIDS);
    json_set_int(limits, "disk_bytes", disk ? strtoll(disk, NULL, 10) : spec->disk);
    json_set_int(limits, "pids", pids ? strtoll(pids, NULL, 10) : spec->pids);
    json_set_text(status, "image", vm_option(sandbox, VM_OPTION_IMAGE));
    json_set_text(status, "user", vm_option(sandbox, VM_OPTION_USER));
}

// An existing sandbox shows what it was made with, which settings may have moved on from.
static void describe(json_object *status, struct blueprint *blueprint, json_object *sandbox) {
    const struct spec *spec = &blueprint->spec;
    json_object *made = json_get(sandbox, "HostConfig"),
                *limits = json_set_object(status, "limits");
    json_set_text(limits, "of", "sandbox");
    json_set_int(limits, "memory_bytes", made ? json_get_int(made, "Memory") : spec->memory);
    json_set_number(limits, "cpus",
                    made ? json_get_number(made, "CpuQuota") /
                               MAX(json_get_number(made, "CpuPeriod"), 1)
                         : spec->cpus);
    json_set_int(limits, "pids", made ? json_get_int(made, "PidsLimit") : spec->pids);
    json_set_number(limits, "timeout_seconds", spec->timeout);
    json_set_text(status, "image",
                  json_get_text_or(json_get(sandbox, "Config"), "Image", spec->image));
    json_set_text(status, "user",
                  json_get_text_or(json_get(sandbox, "Config"), "User", spec->user));
    json_set_text(status, "profile", spec->locked ? "locked" : "debug");
    json_set_text(status, "network", spec->no_network ? "none" : "app");
    describe_isolation(status, spec, sandbox);
    json_set_bool(
        status, "outdated",
        sandbox && !text_is(json_get_text(container_labels(sandbox), LABEL_SPEC), blueprint->hash));
    blueprint_confirm(blueprint, sandbox);
    json_set(status, "mounts", describe_mounts(&blueprint->mounts));
}

// Another process may be fetching it too, but has no way to tell us how that goes.
static void report_missing_image(struct query *query, const struct image *image) {
    const struct site *site = query->site;
    const char *name = image->name;
    if (site->fetches_for_status)
        images_begin(site->images, image);
    auto_free char *progress = images_progress(site->images, name);
    auto_free char *missing = xformat("image %s is not on the host yet%s%s", name,
                                      progress ? "; " : "", progress ? progress : "");
    const char *failure = images_failure(site->images, name);
    json_set_text(query->status, "progress", progress);
    query_conclude(query, failure ? "error" : "pending", failure ? failure : missing);
}

static void on_image(void *owner, const struct image *image, json_object *inspected,
                     const struct error *err) {
    struct query *query = owner;
    if (err && err->kind == ERR_NOT_FOUND)
        report_missing_image(query, image);
    else if (query->failure)
        query_conclude(query, "error", query->failure);
    else
        query_conclude(query, "pending",
                       "the controller, or the first call that needs it, makes the sandbox");
}

static void add_warning(json_object *status, const char *warning) {
    const char *earlier = json_get_text(status, "warning");
    json_set_format(status, "warning", "%s%s%s", earlier ? earlier : "", earlier ? "; " : "",
                    warning);
}

static void on_vm_report(void *owner, const struct vm_report *report) {
    struct query *query = owner;
    json_set_text(query->status, "accelerator", report->accelerator);
    if (report->why_no_kvm) {
        auto_free char *warning = xformat("the machine is emulated, since %s", report->why_no_kvm);
        add_warning(query->status, warning);
    }
    query_conclude(query, report->has_booted ? "running" : "booting",
                   report->has_booted ? "" : "its virtual machine is booting; calls wait for that");
}

static void judge(struct query *query) {
    const struct observed *seen = &query->observation.seen;
    const char *start_error =
        json_get_text_or(json_get(query->observation.sandbox, "State"), "Error", "");
    struct error foreign;
    enum step next = decide(seen, &(struct attempts){ 0 }).step;
    if (seen->app_is_over && labels_opt_in_by_image(container_labels(query->observation.app))) {
        query_conclude(query, "error", LABELS_ONLY_THE_IMAGE);
    } else if (next == STEP_REPORT) {
        query_conclude(
            query, "error",
            "the sandbox's name is held by a container that sidebox did not make; rename or "
            "remove it");
    } else if (!observed_wants_sandbox(seen)) {
        int code = container_exit_code(query->observation.app);
        auto_free char *reason =
            xformat("the app is %s (exit code %d)", state_name(seen->app), code);
        query_conclude(query, "stopped",
                       seen->app != STATE_CREATED ? reason
                       : code ? "the app failed to start; sandbox_inspect_app has its error"
                              : "the app has not been started");
    } else if (next == STEP_NONE && vm_is_hosted_by(query->observation.sandbox)) {
        vm_report_read(query->site->docker, &query->step, query->observation.sandbox, on_vm_report,
                       query);
    } else if (next == STEP_NONE) {
        query_conclude(query, "running", "");
    } else if (platform_check_architecture(docker_info(query->site->docker), &foreign) < 0) {
        query_conclude(query, "error", foreign.text);
    } else if (next != STEP_CREATE && (query->failure || *start_error)) {
        query_conclude(query, "error", query->failure ? query->failure : start_error);
    } else if (next != STEP_CREATE) {
        query_conclude(query, "pending",
                       "the controller, or the first call that needs it, starts the sandbox");
    } else {
        image_find(query->site, &query->step, blueprint_image(query->blueprint), on_image, query);
    }
}

static void on_debugger(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct query *query = owner;
    const char *why_not = query->blueprint->why_no_debugger;
    json_object *debugger = json_set_object(query->status, "debugger");
    bool is_running =
        state_is_up(container_state(reply->json)) &&
        sandbox_app_id(container_name(reply->json), container_labels(reply->json), NULL);
    json_set_text(debugger, "state", why_not ? "refused" : is_running ? "running" : "on_demand");
    json_set_text(debugger, "reason", why_not);
    judge(query);
}

static void describe_undo(const struct query *query) {
    const struct blueprint *blueprint = query->blueprint;
    const char *why_not = blueprint->spec.undo == UNDO_OFF ? "sandbox.undo is off" : NULL;
    if (!why_not && !blueprint->spec.is_vm &&
        !platform_can_record(docker_info(query->site->docker), blueprint->spec.runtime))
        why_not = gap_explain(GAP_UNSUPPORTED);
    json_object *undo = json_set_object(query->status, "undo");
    json_set_bool(undo, "files", blueprint->spec.undo != UNDO_OFF);
    json_set_bool(undo, "commands", !why_not);
    json_set_text(undo, "reason", why_not);
}

static void warn_of_platform(const struct query *query) {
    auto_free char *unenforced = platform_find_unenforced(docker_info(query->site->docker));
    json_set_text(json_get(query->status, "limits"), "not_enforced", unenforced);
    if (query->blueprint->spec.disk && !query->blueprint->spec.is_vm)
        add_warning(query->status, "label sandbox.disk has no effect without sandbox.isolation=vm");
    if (blueprint_exposes_network_files(query->observation.sandbox, query->observation.app))
        add_warning(query->status, "this Engine cannot bind the app's /etc/hosts, resolv.conf and "
                                   "hostname read-only, so commands can change them");
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct query *query = owner;
    if (err) {
        query_conclude(query, "error", err->text);
        return;
    }
    query->blueprint = blueprint_keep(blueprint);
    describe(query->status, blueprint,
             query->observation.seen.name_is_taken ? NULL : query->observation.sandbox);
    describe_undo(query);
    warn_of_platform(query);
    docker_inspect(query->site->docker, &query->step,
                   sandbox_name(container_id(query->observation.app), ROLE_DEBUGGER).text,
                   on_debugger, query);
}

static void on_observed(void *owner, const struct observation *observation,
                        const struct error *err) {
    struct query *query = owner;
    if (err || !observation->app) {
        query_finish(query, err);
        return;
    }
    observation_keep(&query->observation, observation);
    json_object *status = query->status = json_new_object();
    auto_free char *typos = labels_find_typos(container_labels(observation->app));
    json_set_text(status, "app", container_name(observation->app));
    json_set_format(status, "id", "%.12s", container_id(observation->app));
    json_set_text(status, "app_state", state_name(observation->seen.app));
    json_set_text(status, "state", "");
    json_set_text(status, "reason", "");
    json_set_bool(status, "outdated", false);
    json_set_text(status, "sandbox",
                  sandbox_name(container_id(observation->app), ROLE_SANDBOX).text);
    json_set_text(status, "warning", typos);
    gather_start(query->site, &query->step, observation->app, ROLE_SANDBOX, on_gathered, query);
}

void status_start(const struct site *site, struct op **slot, const char *app_id,
                  const char *failure, status_done *done, void *owner) {
    struct query *query = xalloc(sizeof *query);
    *query =
        (struct query){ .site = site, .failure = xstrdup(failure), .done = done, .owner = owner };
    op_begin(&query->op, slot, query_free);
    observe_start(site, &query->step, app_id, ROLE_SANDBOX, on_observed, query);
}
