// `sidebox doctor`: says what would keep sandboxes from working, and the remedy. It changes
// nothing, apart from its trial.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/host/engine.h"
#include "cli/host/trial.h"
#include "cli/run.h"
#include "docker/host.h"
#include "reconcile/images.h"
#include "reconcile/plan/identity.h"
#include "reconcile/plan/labels.h"
#include "reconcile/plan/platform.h"
#include "reconcile/status.h"

enum verdict { FINE, NOTE, WARNING, FAILURE };

struct doctor {
    struct site site;
    enum verdict worst;
};

PRINTF(3, 4) static void say(struct doctor *doctor, enum verdict verdict, const char *format, ...) {
    static const char *const marks[] = { "ok", "note", "warn", "FAIL" };
    va_list values;
    va_start(values, format);
    auto_free char *line = xvformat(format, values);
    va_end(values);
    printf("%-4s  %s\n", marks[verdict], text_make_printable(line));
    doctor->worst = MAX(doctor->worst, verdict);
}

static void check_limits(struct doctor *doctor, json_object *info) {
    auto_free char *lacking = platform_find_unenforced(info);
    if (lacking)
        say(doctor, WARNING,
            "cgroups: the Engine cannot limit a sandbox's %s; enable those controllers in the "
            "kernel%s",
            lacking,
            platform_has(info, "rootless") ? ", and delegate them to the Engine's user" : "");
    else
        say(doctor, FINE, "cgroups: v%s limits memory, swap, CPU and processes",
            json_get_text_or(info, "CgroupVersion", "1"));
}

static void check_kind_of_engine(struct doctor *doctor, json_object *info) {
    struct error err;
    if (platform_check_architecture(info, &err) < 0)
        say(doctor, FAILURE, "engine: %s", err.text);
    if (platform_has(info, "selinux"))
        say(doctor, WARNING, "engine: sidebox has been tried only with an imitation of SELinux");
    if (strstr(json_get_text_or(info, "OperatingSystem", ""), "Docker Desktop"))
        say(doctor, WARNING,
            "engine: sidebox has been tried only with an imitation of Docker Desktop");
}

static void check_image(struct doctor *doctor) {
    const struct policy *policy = doctor->site.policy;
    auto_free char *name = policy->image ? xstrdup(policy->image) : policy_toolbox_name(policy);
    struct error err;
    auto_json *image = engine_query(&doctor->site, docker_inspect_image, name, &err);
    if (image)
        say(doctor, FINE, "image: %s is present", name);
    else if (err.kind != ERR_NOT_FOUND)
        say(doctor, FAILURE, "image: %s", err.text);
    else if (policy->image)
        say(doctor, WARNING,
            "image: %s is missing, so the first sandbox waits for its pull; `docker pull` does "
            "that now",
            name);
    else
        say(doctor, WARNING,
            "image: the toolbox is missing, so the first sandbox waits for its build; `sidebox "
            "toolbox` does that now");
}

static void on_status(void *owner, json_object *status, const struct error *err) {
    ((struct outcome *)owner)->json = json_object_get(status);
    engine_note_outcome(owner, err);
}

static void check_app(struct doctor *doctor, const char *id, const char *name) {
    struct outcome outcome = { 0 };
    struct error err;
    status_start(&doctor->site, &outcome.op, id, NULL, on_status, &outcome);
    if (engine_await(&outcome, &err) < 0)
        say(doctor, FAILURE, "%s: %s", name, err.text);
    auto_json *status = outcome.json;
    if (!status)
        return;
    const char *state = json_get_text(status, "state"),
               *reason = json_get_text_or(status, "reason", "");
    say(doctor,
        text_is(state, "error")                              ? FAILURE
        : text_is_one_of(state, WORDS("pending", "booting")) ? WARNING
                                                             : FINE,
        "%s: sandbox %s%s%s", name, state, *reason ? ": " : "", reason);
    if (json_get_bool(status, "outdated"))
        say(doctor, NOTE,
            "%s: its sandbox was made with other settings; sandbox_reset applies the current ones",
            name);
    const char *why_no_debugger = json_get_text(json_get(status, "debugger"), "reason");
    if (why_no_debugger)
        say(doctor, NOTE, "%s: it gets no debugger: %s", name, why_no_debugger);
    json_each (mount, json_get(status, "mounts"))
        if (json_get(mount, "reason"))
            say(doctor, NOTE, "%s: mount %s is %s: %s", name, json_get_text(mount, "path"),
                json_get_text(mount, "status"), json_get_text(mount, "reason"));
}

static void check_containers(struct doctor *doctor) {
    struct error err;
    auto_json *containers = engine_list_containers(&doctor->site, &err);
    size_t apps = 0;
    json_each (container, containers) {
        const char *name = container_name(container);
        auto_free char *typos = labels_find_typos(container_labels(container));
        if (typos)
            say(doctor, FAILURE, "%s: %s", name, typos);
        if (container_is_unreadable(container)) {
            say(doctor, WARNING, "%s: " CONTAINER_UNREADABLE, name);
        } else if (container_is_app(doctor->site.policy, name, container_labels(container)) &&
                   !container_is_finished_task(container)) {
            check_app(doctor, container_id(container), name);
            apps++;
        }
    }
    if (!containers)
        say(doctor, FAILURE, "containers: %s", err.text);
    else if (!apps)
        say(doctor, NOTE,
            "no container has the label sandbox.enabled=true. In compose it goes under labels:, "
            "not deploy.labels");
}

// deploy.labels go on the service, which only a manager can read, and never reach its containers.
static void check_services(struct doctor *doctor) {
    struct error err;
    auto_json *services = engine_list_services(&doctor->site, &err);
    if (!services)
        say(doctor, WARNING, "services: %s", err.text);
    json_each (service, services) {
        json_object *spec = json_get(service, "Spec");
        json_object *inner =
            json_get(json_get(json_get(spec, "TaskTemplate"), "ContainerSpec"), "Labels");
        json_each_member (member, json_get(spec, "Labels")) {
            const char *key = json_member_key(member);
            if (strncasecmp(key, "sandbox.", strlen("sandbox.")) == 0 && !json_get(inner, key))
                say(doctor, FAILURE,
                    "service %s: %s is in deploy.labels, which no container gets; move it to "
                    "labels:",
                    json_get_text_or(spec, "Name", ""), key);
        }
    }
}

static void try_for_real(struct doctor *doctor) {
    const char *withheld;
    struct error err;
    fflush(stdout);
    if (trial_run(&doctor->site, &withheld, &err) < 0)
        say(doctor, FAILURE, "trial: %s", err.text);
    else if (withheld)
        say(doctor, WARNING,
            "trial: a command ran in a sandbox, but the app's volume was withheld: %s", withheld);
    else
        say(doctor, FINE,
            "trial: a command ran in a sandbox beside a throwaway container, and both are gone");
}

static void examine(struct doctor *doctor, bool is_dry_run) {
    struct docker *docker = doctor->site.docker;
    auto_json *info = json_object_get(docker_info(docker));
    say(doctor, FINE, "engine: Docker %s at %s, API %s",
        json_get_text_or(info, "ServerVersion", ""), docker_get_host(docker)->name,
        docker_api_version(docker));
    check_kind_of_engine(doctor, info);
    check_limits(doctor, info);
    check_image(doctor);
    check_containers(doctor);
    if (json_get_bool(json_get(info, "Swarm"), "ControlAvailable"))
        check_services(doctor);
    if (!is_dry_run)
        try_for_real(doctor);
}

int run_doctor(const struct config *config, char *const *words, struct error *err) {
    struct doctor doctor = { 0 };
    struct outcome connection = { 0 };
    if (engine_open(&doctor.site, config, &connection.err) == 0)
        docker_connect(doctor.site.docker, &connection.op, engine_note_outcome, &connection);
    struct error last_error;
    if (engine_await(&connection, &last_error) < 0)
        say(&doctor, FAILURE, "engine: %s", last_error.text);
    else
        examine(&doctor, config->controller.dry_run);
    engine_close(&doctor.site);
    return doctor.worst == FAILURE ? EXIT_FAILURE : 0;
}
