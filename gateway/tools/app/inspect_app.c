#include "base/path.h"
#include "docker/containers.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/app/describe.h"
#include "gateway/tools/app/inspect_project.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/app/survey.h"
#include "gateway/tools/disclosure.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/observe.h"
#include "reconcile/gather.h"

enum { LISTENER_SECONDS = 5, MAX_CHANGES_READ = 2000, MAX_CHANGES_SHOWN = 50 };

struct inspection {
    json_object *app;
    json_object *changes; // by path, the Engine's kind
};

static void inspection_clear(void *state) {
    struct inspection *inspection = state;
    json_object_put(inspection->app);
    json_object_put(inspection->changes);
}

static void on_surveyed(struct call *call, json_object *usage, const struct error *err) {
    json_set_shared(call->result, "resources", json_get(usage, "resources"));
    if (err)
        call_note(call, "The resources are not shown: %s.", err->text);
    call_succeed(call);
}

static void on_listeners(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    json_object *listeners = err ? NULL : report_listeners(reply->fields);
    if (err)
        call_note(call, "The listeners are not shown: %s.", err->text);
    else
        json_set(call->result, "listeners", listeners);
    json_each (port, listeners ? json_get(call->result, "ports") : NULL) {
        auto_free char *hint = net_hints_for_published_port(listeners, port);
        if (hint)
            call_note(call, "%s", hint);
    }
    survey_start(call, ((struct inspection *)call->state)->app, SURVEY_RESOURCES, on_surveyed);
}

static void on_sandbox(void *owner, const struct error *err) {
    struct call *call = owner;
    auto_wire none = { 0 };
    if (err)
        on_listeners(call, NULL, err);
    else if (call->session->blueprint->spec.no_network)
        on_listeners(call, NULL,
                     &(struct error){ ERR_FORBIDDEN, "the sandbox is not in the app's network" });
    else
        call_ask(call, WIRE_LISTENERS, &none, LISTENER_SECONDS, on_listeners);
}

static void on_change(void *owner, json_object *change) {
    json_object *changes = ((struct inspection *)((struct call *)owner)->state)->changes;
    if (json_object_object_length(changes) < MAX_CHANGES_READ &&
        text_starts(json_get_text(change, "Path"), "/"))
        json_set_shared(changes, json_get_text(change, "Path"), json_get(change, "Kind"));
}

// The Engine also lists each folder above a change, and the mount points that it made itself.
static json_object *find_noise(json_object *changes, json_object *mounts) {
    json_object *noise = json_new_object();
    json_each_member (member, changes) {
        auto_free char *folder = path_clean(json_member_key(member), "..");
        json_set_bool(noise, folder, true);
    }
    json_each (mount, mounts)
        json_set_bool(noise, json_get_text_or(mount, "path", ""), true);
    return noise;
}

static void set_changed_files(struct call *call, json_object *changes) {
    static const char *const kinds[] = { "modified", "added", "deleted" };
    auto_json *noise = find_noise(changes, json_get(call->result, "mounts"));
    json_object *files = json_set_array(call->result, "changed_files");
    json_each_member (member, changes) {
        const char *path = json_member_key(member);
        if (json_get(noise, path) || mounts_is_secret_path(path))
            continue;
        if (json_length(files) == MAX_CHANGES_SHOWN) {
            call_note(call, "changed_files has only the first %d.", MAX_CHANGES_SHOWN);
            return;
        }
        json_object *file = json_push_object(files);
        json_set_text(file, "path", path);
        json_set_text(file, "kind", kinds[(uint64_t)json_get_int(changes, path) % COUNT(kinds)]);
    }
}

static void on_changes(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct inspection *inspection = call->state;
    if (err)
        call_note(call, "The changed files are not shown: %s.", err->text);
    else
        set_changed_files(call, inspection->changes);
    if (state_is_up(container_state(inspection->app)))
        call_prepare_sandbox(
            call, (struct prepare_request){ .timeout = LISTENER_SECONDS, .done = on_sandbox });
    else
        call_succeed(call);
}

static void describe(void *owner, struct blueprint *blueprint, bool refused,
                     const struct error *unused) {
    struct call *call = owner;
    describe_app(call->result, ((struct inspection *)call->state)->app,
                 disclosure_allows_tags(call, blueprint));
    docker_changes(call->services.site->docker, &call->step, call->app_id, 5, on_change, on_changes,
                   call);
}

static void on_app(struct call *call, json_object *app) {
    struct inspection *inspection = call_new_state(call, sizeof *inspection, inspection_clear);
    *inspection = (struct inspection){ json_object_get(app), json_new_object() };
    if (call->caller->key->scope >= SCOPE_OPERATE)
        gather_for_reading(call->services.site, &call->step, app, ROLE_SANDBOX, describe, call);
    else
        describe(call, NULL, false, NULL);
}

static void inspect_run(struct call *call) {
    if (call->app)
        inspect_start(call, on_app);
    else
        inspect_project_run(call);
}

const struct tool tool_inspect_app = {
    .name = "sandbox_inspect_app",
    .title = "Inspect the app",
    .description =
        "Shows how the app's container is set up and how it is doing: state, exit, health, "
        "command, variables (equal secrets have equal tags, such as ****{3fa9c1}), ports, what "
        "really listens, networks, mounts, compose file, use of each limit, and files that differ "
        "from its image. It works when the app is down. With `project` it lists "
        "the apps, volumes (also unused ones), networks and earlier images.",
    .result = "`app`, `state`, `exit_code`, `oom_killed`, `error`, `restarts`, `restart_policy`, "
              "`started_at`, `finished_at`, `memory_limit_bytes`, `health` (`status`, "
              "`failing_streak`, `command`, the last `checks`), `image`, `command`, `user`, "
              "`working_dir`, `env`, `ports`, `networks`, `mounts`, `compose` (`project`, "
              "`service`, `files`), and `changed_files` (`path`, `kind`) in the container's own "
              "layer. While it runs, also `listeners` "
              "(`protocol`, `address`, `port`, and `owner`: `app` or `sandbox`), and with a "
              "debugger [`resources`](diagnosing.md#resources). With `project`, it has [other "
              "fields](history.md#a-project).",
    .shape = COMPOSE_SHAPE FAN_OUT_SHAPE INSPECT_PROJECT_SHAPE
    "app state error exit_code:integer oom_killed:boolean restarts:integer "
    "restart_policy started_at finished_at image command user working_dir env[] "
    "memory_limit_bytes:integer health{status failing_streak:integer command "
    "checks[]{exit_code:integer output}} ports[]{port:integer protocol published[]} "
    "networks[]{name address aliases[] apps[]} mounts[]{path type source options "
    "read_only:boolean} "
    "changed_files[]{path kind} listeners[]{protocol address port:integer owner} "
    "resources{cpu{used:number limit:number? periods:integer "
    "throttled_periods:integer throttled_now:boolean} memory{used:integer "
    "limit:integer? oom_kills:integer} pids{used:integer limit:integer? "
    "refused:integer} descriptors{used:integer limit:integer app_pid:integer process} "
    "disks[]{path used:integer limit:integer inodes{used:integer limit:integer}}}",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(&argument_app, &argument_project),
    .masks = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS | USES_HISTORY,
    .run = inspect_run,
};
