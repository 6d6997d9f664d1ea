#include "reconcile/plan/access.h"

#include <string.h>

#include "docker/inspect.h"
#include "reconcile/plan/capability.h"

// Whoever narrowed the sandbox would not want a key to get round that from inside the app.
static const char *narrowing_label(const struct spec *spec) {
    return !spec->operate                ? "operate=false"
           : spec->locked                ? "profile=locked"
           : spec->runtime               ? "runtime"
           : spec->is_vm                 ? "isolation=vm"
           : spec->volumes != VOLUMES_RW ? "volumes"
           : spec->no_network            ? "network=none"
           : !text_is(spec->user, "0:0") ? "user"
                                         : NULL;
}

static char *find_in_host_config(json_object *host) {
    static const char *const namespaces[][2] = {
        { "PidMode", "processes" },
        { "IpcMode", "IPC namespace" },
        { "UTSMode", "UTS namespace" },
        { "UsernsMode", "user namespace" },
    };
    if (json_get_bool(host, "Privileged"))
        return xstrdup("it is privileged");
    for (size_t i = 0; i < COUNT(namespaces); i++)
        if (text_is(json_get_text(host, namespaces[i][0]), "host"))
            return xformat("it shares the host's %s", namespaces[i][1]);
    for (const char *const *field = WORDS("Devices", "DeviceRequests", "DeviceCgroupRules"); *field;
         field++)
        if (json_length(json_get(host, *field)))
            return xstrdup("it has devices of the host");
    // This is how the Engine records systempaths=unconfined.
    json_object *protected = json_get(host, "ReadonlyPaths");
    return json_is_array(protected) && !json_length(protected)
               ? xstrdup("it can write to /proc/sys")
               : NULL;
}

static char *find_host_reach(const struct mount_facts *facts, const struct mounts *mounts) {
    char *found = find_in_host_config(json_get(facts->app, "HostConfig"));
    if (found)
        return found;
    if (facts->host_network)
        return xstrdup(facts->host_network);
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].controls_host)
            return xformat("its mount %.200s gives control of the host", mounts->items[i].path);
    const char *capability = capabilities_find_dangerous(facts->app);
    return capability ? xformat("it has the capability %s", capability) : NULL;
}

// Whose it was cannot be told any more, so it counts as the host's.
static char *explain_lost_network(void) {
    return xstrdup(
        "the app's network is gone: it was that of a container that has since been removed or "
        "recreated. Recreate the app too, as with `docker compose up -d --force-recreate`");
}

char *access_why_barred(const struct mount_facts *facts, const struct policy *policy) {
    if (facts->spec->no_network || !roles[facts->role].joins_app ||
        roles[facts->role].joins_processes)
        return NULL;
    if (facts->host_network && !policy_allows(policy, "host-network"))
        return facts->network_is_gone
                   ? explain_lost_network()
                   : xformat("%s, and its sandbox would be too; set the label "
                             "sandbox.network=none, or run sidebox with --allow host-network",
                             facts->host_network);
    if (access_escapes_remap(facts) && !policy_allows(policy, "host-reach"))
        return xstrdup("the app is in the host's user namespace, and its sandbox would be too, "
                       "with the host's own root; set the label sandbox.network=none, or run "
                       "sidebox with --allow host-reach");
    return NULL;
}

bool access_escapes_remap(const struct mount_facts *facts) {
    return facts->remaps_users &&
           text_is(json_get_text(json_get(facts->app, "HostConfig"), "UsernsMode"), "host");
}

char *access_why_closed(const struct mount_facts *facts, const struct mounts *mounts,
                        const struct policy *policy) {
    const char *label = narrowing_label(facts->spec);
    if (label)
        return xformat(
            "the label sandbox.%s keeps keys out of this app; only its owner can remove that",
            label);
    auto_free char *reach =
        policy_allows(policy, "host-reach") ? NULL : find_host_reach(facts, mounts);
    if (reach && facts->network_is_gone)
        return explain_lost_network();
    return reach
               ? xformat(
                     "to be inside this app is to be root on the host, since %s. The operator can "
                     "permit that with --allow host-reach",
                     reach)
               : NULL;
}

char *access_why_no_debugger(json_object *app, const struct policy *policy) {
    json_object *host = json_get(app, "HostConfig");
    const char *runtime = json_get_text_or(host, "Runtime", "");
    if (!policy->has_debugger)
        return xstrdup("the operator has switched debuggers off, with --debugger off");
    if (text_starts(json_get_text(host, "PidMode"), "container:"))
        return xstrdup(
            "the app is among another container's processes, which a debugger would reach too");
    // gVisor and Kata keep the app's processes under a kernel of their own.
    if (*runtime && !strstr(runtime, "runc") && !strstr(runtime, "crun") &&
        !strstr(runtime, "nvidia"))
        return xformat("the app runs under %.80s, whose processes no other container can join",
                       runtime);
    return NULL;
}

bool access_allows_visitor(json_object *app, const struct spec *spec, const struct policy *policy) {
    auto_free char *why_not = access_why_no_debugger(app, policy);
    // With SYS_PTRACE or SYS_ADMIN, a job could take the runner's pidfd and reach into the app.
    return !why_not && !spec->no_network && (spec->is_vm || !spec->capabilities.count) &&
           !text_is(json_get_text(json_get(app, "HostConfig"), "PidMode"), "host");
}
