#include "reconcile/plan/blueprint.h"

#include <string.h>

#include "base/clone_name.h"
#include "base/path.h"
#include "base/signals.h"
#include "base/units.h"
#include "common/wire/paths.h"
#include "common/wire/vm.h"
#include "reconcile/plan/access.h"
#include "reconcile/plan/host_paths.h"

enum { CPU_PERIOD = 100000, VISITOR_IDLE_SECONDS = 10, SCOUT_IDLE_SECONDS = 60 };

static const struct {
    const char *path, *field; // of an inspected container, with the file's place on the host
} network_files[] = { { "/etc/hosts", "HostsPath" },
                      { "/etc/resolv.conf", "ResolvConfPath" },
                      { "/etc/hostname", "HostnamePath" } };

json_object *blueprint_add_mount(json_object *list, const char *type, const char *source,
                                 const char *target, bool read_only) {
    json_object *mount = json_push_object(list);
    json_set_text(mount, "Type", type);
    json_set_text(mount, "Source", source);
    json_set_text(mount, "Target", target);
    json_set_bool(mount, "ReadOnly", read_only);
    return mount;
}

// In the app's network the Engine would give us the app's own files, writable.
static void add_network_files(json_object *list, const struct blueprint *blueprint,
                              const struct mounts *mounts, json_object *app) {
    // Where they cannot be bound, a sandbox that may change nothing of the app's goes without.
    const char *stand_in = blueprint->spec.volumes == VOLUMES_RW ? "" : "/dev/null";
    for (size_t i = 0; i < COUNT(network_files); i++) {
        const struct mount *own = mounts_at_path(mounts, network_files[i].path);
        bool is_replaced = own && text_is(own->path, network_files[i].path);
        const char *source = is_replaced ? "/dev/null"
                             : blueprint->lacks_data_root
                                 ? stand_in
                                 : json_get_text_or(app, network_files[i].field, "");
        if (*source && !(is_replaced && text_is(own->target, own->path)))
            blueprint_add_mount(list, "bind", source, network_files[i].path, true);
    }
}

static void add_cover(json_object *list, const struct mounts *mounts, const struct mount *mount) {
    auto_free char *path = mounts_cover(mounts, mount);
    if (path)
        blueprint_add_mount(list, mount->is_file ? "bind" : "tmpfs",
                            mount->is_file ? "/dev/null" : NULL, path, true);
}

static void add_mounts(json_object *list, const struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (!mount->target || mount->is_indirect) {
            add_cover(list, mounts, mount);
        } else if (!mount->volume) {
            json_object *added =
                blueprint_add_mount(list, "bind", mount->source, mount->target, mount->read_only);
            json_set_bool(json_set_object(added, "BindOptions"), "NonRecursive", mount->is_flat);
        } else {
            json_object *added =
                blueprint_add_mount(list, "volume", mount->volume, mount->target, mount->read_only);
            json_object *options = json_set_object(added, "VolumeOptions");
            json_set_bool(options, "NoCopy", true);
            json_set_text(options, "Subpath", mount->subpath);
        }
    }
}

static void join_processes(json_object *host, json_object *app) {
    json_object *theirs = json_get(app, "HostConfig");
    bool is_among_hosts = text_is(json_get_text(theirs, "PidMode"), "host");
    auto_free char *mode =
        is_among_hosts ? xstrdup("host") : xformat("container:%s", container_id(app));
    json_set_text(host, "PidMode", mode);
    json_set_shared(host, "UsernsMode", json_get(theirs, "UsernsMode"));
}

// It has the app's added capabilities, so that it can pass them on to a command in the app.
static void add_debugging_capabilities(json_object *host, json_object *app) {
    json_push_text(json_get(host, "CapAdd"), "SYS_PTRACE");
    json_each (added, json_get(json_get(app, "HostConfig"), "CapAdd"))
        json_push(json_get(host, "CapAdd"), json_object_get(added));
}

// AppArmor lets a process trace and signal only those of its own profile, and a command in the app
// must not be freer than the app. The app's cgroup has a name only in a namespace like its own.
static void share_confinement(json_object *host, json_object *app) {
    auto_free char *option =
        container_own_profile(app) ? xformat("apparmor=%s", container_own_profile(app)) : NULL;
    if (option)
        json_push_text(json_ensure_array(host, "SecurityOpt"), option);
    json_set_shared(host, "CgroupnsMode", json_get(json_get(app, "HostConfig"), "CgroupnsMode"));
}

// With a level of its own it could read neither the app's resolv.conf nor a bind marked :Z. The
// Engine itself copies the level to a container among the app's processes.
static void share_selinux_level(json_object *host, json_object *app) {
    const char *level = json_get_text_or(app, "ProcessLabel", ""); // user:role:type:level
    for (int field = 0; field < 3 && level; field++)
        level = strchr(level, ':') ? strchr(level, ':') + 1 : NULL;
    if (!level)
        return;

    auto_free char *option = xformat("label=level:%s", level);
    json_push_text(json_ensure_array(host, "SecurityOpt"), option);
}

// With raw frames, a job could speak to the host across a bridge that has no address.
static void keep_off_the_wire(json_object *host) {
    json_object *added = json_get(host, "CapAdd");
    json_set_words(host, "CapDrop", WORDS("NET_RAW", "NET_ADMIN"));
    for (size_t i = json_length(added); i-- > 0;)
        if (text_holds_one_of(json_as_text(json_at(added, i)),
                              WORDS("net_raw", "net_admin", "all")))
            json_object_array_del_idx(added, i, 1);
}

static void set_host_config(json_object *host, const struct blueprint *blueprint,
                            json_object *app) {
    const struct spec *spec = &blueprint->spec;
    json_object *mounts = json_set_array(host, "Mounts");
    bool joins_processes = roles[blueprint->role].joins_processes;
    const struct mounts *planned = joins_processes ? &(struct mounts){ 0 } : &blueprint->mounts;
    add_mounts(mounts, planned);
    if (!roles[blueprint->role].joins_app && !blueprint->lacks_data_root &&
        *json_get_text_or(app, "HostnamePath", ""))
        blueprint_add_mount(mounts, "bind", json_get_text(app, "HostnamePath"), PATH_APP_MARK,
                            true);
    if (spec->no_network) {
        json_set_text(host, "NetworkMode", "none");
    } else {
        json_set_format(host, "NetworkMode", "container:%s", container_id(app));
        add_network_files(mounts, blueprint, planned, app);
        if (blueprint->escapes_remap)
            json_set_text(host, "UsernsMode", "host");
    }
    json_set_int(host, "Memory", spec->memory);
    json_set_int(host, "MemorySwap", spec->memory);
    // NanoCpus would be refused on a host with fewer CPUs.
    json_set_int(host, "CpuPeriod", CPU_PERIOD);
    json_set_int(host, "CpuQuota", (int64_t)(spec->cpus * CPU_PERIOD + 0.5));
    json_set_int(host, "PidsLimit", spec->pids);
    json_set_bool(host, "Init", false);
    json_set_bool(host, "AutoRemove", roles[blueprint->role].is_on_demand);
    json_set_text(host, "IpcMode", "private");
    json_set_text(host, "Runtime", spec->runtime);
    json_set_text(json_set_object(host, "LogConfig"), "Type", "none");
    json_set_words(host, "CapAdd", (const char *const *)spec->capabilities.items);
    if (joins_processes)
        join_processes(host, app);
    if (joins_processes && !roles[blueprint->role].only_visits) {
        add_debugging_capabilities(host, app);
        share_confinement(host, app);
    }
    if (spec->locked)
        json_set_words(host, "CapDrop", WORDS("ALL"));
    else if (clone_id_of(container_name(app)))
        keep_off_the_wire(host);
    // The runner sets that for itself too.
    if ((spec->locked || spec->is_vm) && !blueprint->is_in_snap)
        json_push_text(json_ensure_array(host, "SecurityOpt"), "no-new-privileges");
    if (!joins_processes)
        share_selinux_level(host, app);
}

// The request as far as it follows from labels and settings, which is what the hash covers.
static json_object *outline(const struct blueprint *blueprint, json_object *app) {
    const struct spec *spec = &blueprint->spec;
    json_object *body = json_new_object();
    struct units_text idle = units_format_count((int64_t)(blueprint->idle_limit + 0.999));
    json_set_text(body, "Image", spec->image);
    json_set_words(
        body, "Entrypoint",
        WORDS(PATH_RUNNER, "serve", roles[blueprint->role].is_on_demand ? idle.text : NULL));
    json_set_words(body, "Cmd", NULL);
    json_set_text(body, "User", spec->user);
    json_set_text(body, "WorkingDir", PATH_WORKING_DIRECTORY);
    json_set_text(body, "StopSignal", "SIGTERM");
    json_set_words(json_set_object(body, "Healthcheck"), "Test", WORDS("NONE"));
    json_object *env = json_set_array(body, "Env");
    if (!text_starts(spec->user, "0:"))
        json_push_text(env, "HOME=" PATH_WORKING_DIRECTORY);
    for (size_t i = 0; i < spec->env.count; i++)
        json_push_text(env, spec->env.items[i]);
    set_host_config(json_set_object(body, "HostConfig"), blueprint, app);
    if (spec->is_vm)
        vm_adapt_outline(body, spec,
                         roles[blueprint->role].is_on_demand ? blueprint->idle_limit : 0,
                         &blueprint->kvm);
    return body;
}

json_object *blueprint_request(const struct blueprint *blueprint, json_object *app,
                               json_object *image, const char *made_from,
                               const struct app_user *user) {
    json_object *body = outline(blueprint, app);
    auto_free char *account = account_format(user->account);
    json_set_text(body, "User", account);
    json_object *groups = json_ensure_array(json_get(body, "HostConfig"), "GroupAdd");
    for (size_t i = 0; i < user->group_count; i++)
        json_push_text(groups, units_format_count(user->groups[i]).text);
    json_object *labels = json_set_object(body, "Labels");
    // An image that compose built names its project, and `compose up` would remove the sandbox.
    json_each_member (member, container_labels(image))
        if (text_starts(json_member_key(member), "com.docker.compose."))
            json_set_text(labels, json_member_key(member), "");
    json_set_text(labels, LABEL_APP, container_id(app));
    json_set_text(labels, LABEL_SPEC, blueprint->hash);
    json_set_text(labels, LABEL_INCLUDED, blueprint->is_included ? "true" : "");
    auto_free char *holders = mounts_list_holders(&blueprint->mounts);
    json_set_text(labels, LABEL_UNNESTED, holders);
    json_set_text(labels, "sandbox.enabled", "false");
    json_set_text(labels, "com.centurylinklabs.watchtower.enable", "false");
    if (blueprint->spec.is_vm)
        vm_adapt_request(body, made_from, image, user);
    return body;
}

struct image_need blueprint_image(const struct blueprint *blueprint) {
    return (struct image_need){ blueprint->spec.image, blueprint->is_toolbox,
                                blueprint->spec.is_vm };
}

static void strip_for_visit(struct blueprint *blueprint) {
    blueprint->idle_limit = VISITOR_IDLE_SECONDS;
    blueprint->spec.locked = true;
    blueprint->spec.is_vm = false;
    strings_free(&blueprint->spec.capabilities);
    xreplace(&blueprint->spec.user, xstrdup(LABELS_LOCKED_USER));
    strings_free(&blueprint->spec.env);
}

// The app's own image is sure to be there, and the runner needs nothing from it.
static void strip_for_scouting(struct blueprint *blueprint, json_object *app) {
    struct spec *spec = &blueprint->spec;
    blueprint->idle_limit = SCOUT_IDLE_SECONDS;
    spec->locked = spec->is_vm = false;
    xreplace(&spec->runtime, NULL);
    strings_free(&spec->capabilities);
    strings_free(&spec->env);
    xreplace(&spec->user, xstrdup("0:0"));
    xreplace(&spec->image, xstrdup(json_get_text_or(app, "Image", "")));
    blueprint->is_toolbox = false;
}

static json_object *keep_configured(json_object *app) {
    json_object *kept = json_new_object();
    json_set_shared(json_set_object(kept, "Config"), "Env",
                    json_get(json_get(app, "Config"), "Env"));
    json_set_shared(kept, "Args", json_get(app, "Args"));
    return kept;
}

struct blueprint *blueprint_new(struct spec *spec, const struct mount_facts *facts,
                                const struct policy *policy) {
    bool joins_processes = roles[facts->role].joins_processes;
    struct blueprint *blueprint = xalloc(sizeof *blueprint);
    *blueprint = (struct blueprint){
        .references = 1,
        .spec = *spec,
        .role = facts->role,
        .is_toolbox = !spec->image,
        .app_name = xstrdup(container_name(facts->app)),
        .escapes_remap = access_escapes_remap(facts),
        .is_in_snap = facts->data_root && path_within(facts->data_root, "/var/snap/docker"),
        .allows_visitor = access_allows_visitor(facts->app, spec, policy),
        .stop_signal =
            signal_parse(json_get_text_or(json_get(facts->app, "Config"), "StopSignal", "TERM")),
        .app_started = container_time(facts->app, "StartedAt"),
        .is_included = !labels_opt_in(container_labels(facts->app), false),
        .idle_limit = joins_processes ? policy->debugger_idle : policy->rescue_idle,
        .kvm = { .is_allowed = policy_allows(policy, "kvm"), .group = policy->kvm_group },
        .app = joins_processes ? json_object_get(facts->app) : NULL,
        .configured = keep_configured(facts->app),
    };
    mounts_plan(&blueprint->mounts, facts);
    blueprint->why_closed = access_why_closed(facts, &blueprint->mounts, policy);
    blueprint->why_no_debugger = blueprint->why_closed ? xstrdup(blueprint->why_closed)
                                                       : access_why_no_debugger(facts->app, policy);
    *spec = (struct spec){ 0 };
    if (blueprint->is_toolbox)
        blueprint->spec.image = policy_toolbox_name(policy);
    blueprint->spec.no_network |= !roles[facts->role].joins_app;
    if (roles[facts->role].only_visits)
        strip_for_visit(blueprint);
    if (roles[facts->role].only_scouts)
        strip_for_scouting(blueprint, facts->app);

    auto_json *body = outline(blueprint, facts->app);
    const char *text = json_line(body);
    memcpy(blueprint->hash, crypto_sha256(text, strlen(text)).hex, sizeof blueprint->hash - 1);
    return blueprint;
}

void blueprint_confirm(struct blueprint *blueprint, json_object *sandbox) {
    mounts_confirm(&blueprint->mounts, sandbox, vm_is_hosted_by(sandbox) ? VM_PATH_SHARED : "");
}

struct account blueprint_account_in(json_object *sandbox) {
    struct account account = account_of_sandbox(sandbox);
    struct error ignored;
    if (vm_option(sandbox, VM_OPTION_USER))
        account_parse(vm_option(sandbox, VM_OPTION_USER), &account, &ignored);
    return account;
}

bool blueprint_drop_missing(struct blueprint *blueprint, json_object *app, const char *complaint) {
    for (size_t i = 0; i < COUNT(network_files) && !blueprint->lacks_data_root; i++) {
        if (host_path_find_complaint(json_get_text_or(app, network_files[i].field, ""),
                                     complaint)) {
            blueprint->lacks_data_root = true;
            return true;
        }
    }
    if (!blueprint->kvm.is_missing && text_ends(complaint, "does not exist: " VM_PATH_KVM))
        return blueprint->kvm.is_missing = true;
    return mounts_withhold_missing(&blueprint->mounts, complaint);
}

bool blueprint_drop_holder(struct blueprint *blueprint, const char *file) {
    const char *prefix = blueprint->spec.is_vm ? VM_PATH_SHARED : "";
    return text_starts(file, prefix) &&
           mounts_withhold_holder(&blueprint->mounts, file + strlen(prefix));
}

bool blueprint_exposes_network_files(json_object *sandbox, json_object *app) {
    if (vm_is_hosted_by(sandbox))
        return false;
    json_each (mount, json_get(json_get(sandbox, "HostConfig"), "Mounts"))
        if (text_is(json_get_text(mount, "Target"), "/etc/hostname"))
            return false;
    return text_starts(container_network_mode(sandbox), "container:") &&
           *json_get_text_or(app, "HostnamePath", "");
}

struct blueprint *blueprint_keep(struct blueprint *blueprint) {
    if (blueprint)
        blueprint->references++;
    return blueprint;
}

void blueprint_drop(struct blueprint *blueprint) {
    if (!blueprint || --blueprint->references)
        return;
    spec_free(&blueprint->spec);
    mounts_free(&blueprint->mounts);

    free(blueprint->why_closed);
    free(blueprint->app_name);
    free(blueprint->why_no_debugger);
    json_object_put(blueprint->app);
    json_object_put(blueprint->configured);
    free(blueprint);
}
