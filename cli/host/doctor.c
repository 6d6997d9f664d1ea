// `sidebox doctor`: says what would keep sandboxes from working, and the remedy. It changes
// nothing, apart from its trial.
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/text.h"
#include "cli/host/engine.h"
#include "cli/run.h"
#include "cli/wording.h"
#include "docker/containers.h"
#include "docker/host.h"
#include "gateway/sandbox/prepare.h"
#include "gateway/sandbox/session.h"
#include "reconcile/image_search.h"
#include "reconcile/images.h"
#include "reconcile/pass.h"
#include "reconcile/plan/identity.h"
#include "reconcile/plan/labels.h"
#include "reconcile/plan/platform.h"
#include "reconcile/status.h"

// Tries sidebox for real: a sandbox beside a throwaway app, and a command in it.

enum { COMMAND_SECONDS = 20 };

// If we are killed, it still ends and goes, and its sandbox stops with it.
static json_object *describe_app(const char *image) {
    json_object *app = json_new_object();
    json_set_text(app, "Image", image);
    json_set_words(app, "Entrypoint", WORDS("/bin/sh", "-c", "sleep 120"));
    json_set_words(app, "Cmd", NULL);
    json_set_text(app, "StopSignal", "SIGKILL");
    json_set_text(json_set_object(app, "Labels"), "sandbox.enabled", "true");
    json_set_object(json_set_object(app, "Volumes"), "/trial");
    json_set_bool(json_set_object(app, "HostConfig"), "AutoRemove", true);
    return app;
}

static int fetch_image(const struct site *site, const char *image, struct error *err) {
    struct outcome fetched = { 0 };
    image_ensure(site, &fetched.op, (struct image_need){ image, !site->policy->image },
                 engine_note_outcome, &fetched);
    return engine_await(&fetched, err);
}

// Gives the app's ID, which the caller frees, or NULL.
static char *create_app(const struct site *site, const char *image, struct error *err) {
    char random[9];
    crypto_random_hex(random, sizeof random);
    auto_free char *name = xformat("sidebox_trial_%s", random);
    auto_json *app = describe_app(image);
    struct outcome created = { 0 };
    docker_create(site->docker, &created.op, name, app, engine_note_reply, &created);
    engine_await(&created, err);
    auto_json *answer = created.json;
    return xstrdup(json_get_text(answer, "Id"));
}

static int start_app(const struct site *site, const char *id, struct error *err) {
    struct outcome started = { 0 };
    docker_start(site->docker, &started.op, id, engine_note_reply, &started);
    return engine_await(&started, err) < 0 ? error_wrap(err, "a plain container does not start")
                                           : 0;
}

static void on_report(void *owner, const struct link_reply *reply, const struct error *err) {
    static const struct error silent = { ERR_UNAVAILABLE,
                                         "the command in the sandbox gave no output" };
    bool has_output = wire_is(wire_get(wire_get(reply->fields, TAG_STDOUT), TAG_DATA), "42\n");
    engine_note_outcome(owner, err || has_output ? err : &silent);
}

static int run_command(struct session *session, struct error *err) {
    struct outcome outcome = { 0 };
    prepare_start(session, &outcome.op,
                  &(struct prepare_request){ .done = engine_note_outcome, .owner = &outcome });
    if (engine_await(&outcome, err) < 0)
        return -1;
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, "trial");
    wire_put_text(&fields, TAG_COMMAND, "echo $((6 * 7))");
    wire_put_number(&fields, TAG_WAIT_MS, COMMAND_SECONDS * INT64_C(1000));
    wire_put_number(&fields, TAG_MAX, 100);
    link_request(session->link, &outcome.op, WIRE_START, &fields, COMMAND_SECONDS, on_report,
                 &outcome);
    return engine_await(&outcome, err);
}

static int use_sandbox(const struct site *site, const char *id, const char **withheld,
                       struct error *err) {
    struct sessions sessions = { site };
    struct session *session = session_use(&sessions, id, ROLE_SANDBOX);
    int result = run_command(session, err);
    const struct mount *volume =
        result < 0 ? NULL : mounts_at_path(&session->blueprint->mounts, "/trial");
    *withheld = volume && !volume->target ? volume->reason : NULL;
    session_release(session);
    sessions_close(&sessions);
    return result;
}

static void on_pass_done(void *owner, const struct pass_result *result) {
    engine_note_outcome(owner, result->err);
}

static int remove_both(const struct site *site, const char *id, struct error *err) {
    struct outcome removed = { 0 }, tidied = { 0 };
    struct attempts attempts = { 0 };
    docker_remove(site->docker, &removed.op, id, true, engine_note_reply, &removed);
    // It may be removing itself.
    if (engine_await(&removed, err) < 0 && err->kind != ERR_NOT_FOUND && err->kind != ERR_CONFLICT)
        return -1;
    pass_start(site, &tidied.op,
               &(struct pass_request){
                   .app_id = id, .attempts = &attempts, .done = on_pass_done, .owner = &tidied });
    return engine_await(&tidied, err);
}

// Fetches the image if need be, and removes both containers whatever happens. After a success,
// `withheld` is why the app's volume was not shared, or NULL; it lasts.
static int trial_run(const struct site *site, const char **withheld, struct error *err) {
    const struct policy *policy = site->policy;
    auto_free char *image = policy->image ? xstrdup(policy->image) : policy_toolbox_name(policy);
    auto_free char *id = fetch_image(site, image, err) < 0 ? NULL : create_app(site, image, err);
    if (!id)
        return -1;
    int result = start_app(site, id, err) < 0 ? -1 : use_sandbox(site, id, withheld, err);
    struct error leftover;
    if (remove_both(site, id, &leftover) < 0 && result == 0)
        return error_set(err, leftover.kind, "its containers cannot be removed: %s", leftover.text);
    return result;
}

enum grade { FINE, NOTE, WARNING, FAILURE };

struct doctor {
    struct site site;
    enum grade worst;
};

PRINTF(3, 4) static void say(struct doctor *doctor, enum grade grade, const char *format, ...) {
    static const char *const marks[] = { "ok", "note", "warn", "FAIL" };
    va_list values;
    va_start(values, format);
    auto_free char *line = xvformat(format, values);
    va_end(values);
    xreplace(&line, wording_for_person(line));
    printf("%-4s  %s\n", marks[grade], text_make_printable(line));
    doctor->worst = MAX(doctor->worst, grade);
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
            "%s: its sandbox was made with other settings; `sidebox reset` applies the current "
            "ones",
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
    const char *withheld = NULL;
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
