#include "gateway/configure/clone.h"

#include <string.h>

#include "base/clone_name.h"
#include "base/crypto.h"
#include "base/text.h"
#include "docker/inspect.h"
#include "reconcile/plan/identity.h"
#include "reconcile/plan/labels.h"

#define LABEL_FILES LABELS_OF_CLONE "files"

char *clone_name_network(const char *id, const char *network) {
    return xformat("sidebox-clone-%s-%.8s", id, crypto_sha256(network, strlen(network)).hex);
}

// An internal network still reaches the host at its bridge's address, unless that has none.
json_object *clone_network_request(const char *id, const char *name) {
    json_object *body = json_new_object();
    json_set_text(body, "Name", name);
    json_set_text(body, "Driver", "bridge");
    json_set_bool(body, "CheckDuplicate", true);
    json_set_bool(body, "Internal", true);
    json_set_bool(body, "EnableIPv6", false);
    json_set_text(json_set_object(body, "Options"), "com.docker.network.bridge.inhibit_ipv4",
                  "true");
    json_set_text(json_set_object(body, "Labels"), LABEL_CLONE, id);
    return body;
}

json_object *clone_list_files(json_object *container) {
    const char *text = json_get_text_or(container_labels(container), LABEL_FILES, "");
    json_object *paths = json_new_array();
    auto_json *parsed = NULL;
    if (clone_id_of(container_name(container)))
        json_parse(text, strlen(text), JSON_MAX_VALUES, &parsed, &(struct error){ 0 });
    json_each (path, parsed)
        if (json_as_text(path))
            json_push(paths, json_object_get(path));
    return paths;
}

// Any other label may have a proxy route to it, or a scheduler run its jobs. Those that the image
// carries can only be blanked.
static json_object *write_labels(const struct cloning *from) {
    json_object *labels = labels_pick_ours(json_get(json_get(from->request, "body"), "Labels")),
                *inherited = container_labels(from->image);
    const char *project = container_project(from->app);
    if (!labels_opt_in(labels, false))
        json_set_text(labels, "sandbox.enabled",
                      text_is(json_get_text(inherited, "sandbox.enabled"), "true") ? "on" : "true");
    json_each_member (member, inherited)
        if (text_starts(json_member_key(member), "com.docker.") ||
            text_starts(json_member_key(member), "sidebox."))
            json_set_text(labels, json_member_key(member), "");
    json_set_text(labels, "traefik.enable", "false");
    json_set_text(labels, "com.centurylinklabs.watchtower.enable", "false");
    json_set_text(labels, LABEL_CLONE, from->id);
    json_set_format(labels, LABELS_OF_CLONE "project", "%s" CLONE_INFIX "%s",
                    project ? project : container_name(from->app), from->id);
    json_set_text(labels, LABELS_OF_CLONE "service", container_compose_label(from->app, "service"));
    json_set_text(labels, LABELS_OF_CLONE "depends_on",
                  container_compose_label(from->app, "depends_on"));
    json_set_text(labels, LABEL_FILES, json_line(from->files));
    return labels;
}

// Only those that Docker gives by default, but for raw sockets, and a few that stay in the
// container.
static void set_capabilities(json_object *host, json_object *original) {
    json_object *added = json_set_array(host, "CapAdd"), *dropped = json_set_array(host, "CapDrop");
    json_each (capability, json_get(original, "CapAdd"))
        if (text_holds_one_of(json_as_text(capability),
                              WORDS("chown", "dac_override", "fowner", "fsetid", "kill", "setgid",
                                    "setuid", "setpcap", "net_bind_service", "sys_chroot",
                                    "audit_write", "setfcap", "ipc_lock", "sys_nice")))
            json_push(added, json_object_get(capability));
    json_each (capability, json_get(original, "CapDrop"))
        json_push(dropped, json_object_get(capability));
    json_push_text(dropped, "NET_RAW");
}

static void set_mounts(json_object *host, json_object *original, json_object *mounts) {
    json_object *list = json_set_array(host, "Mounts");
    json_each (mount, json_get(original, "Mounts"))
        if (text_is(json_get_text(mount, "Type"), "tmpfs"))
            json_push(list, json_object_get(mount));
    json_each (mount, mounts) {
        json_object *item = json_push_object(list);
        json_set_text(item, "Type", "volume");
        json_set_shared(item, "Target", json_get(mount, "path"));
        if (!json_get(mount, "volume"))
            continue;
        json_set_shared(item, "Source", json_get(mount, "volume"));
        json_set_bool(item, "ReadOnly", json_get_bool(mount, "read_only"));
        json_set_bool(json_set_object(item, "VolumeOptions"), "NoCopy", true);
    }
}

// What is not named here is left out, so a setting that Docker adds later cannot lead anywhere.
static json_object *write_host_config(const struct cloning *from) {
    json_object *host = json_new_object(),
                *original = json_get(json_get(from->request, "body"), "HostConfig");
    for (const char *const *name =
             WORDS("Memory", "MemorySwap", "NanoCpus", "CpuQuota", "CpuPeriod", "CpuShares",
                   "PidsLimit", "ShmSize", "Ulimits", "Tmpfs", "GroupAdd", "Init", "Runtime",
                   "SecurityOpt", "RestartPolicy", "ReadonlyRootfs");
         *name; name++)
        json_set_shared(host, *name, json_get(original, *name));
    if (json_length(from->files))
        json_set_bool(host, "ReadonlyRootfs", false);
    set_capabilities(host, original);
    set_mounts(host, original, from->mounts);
    json_object *logs = json_set_object(host, "LogConfig");
    json_set_text(logs, "Type", "json-file");
    json_set_text(json_set_object(logs, "Config"), "max-size", "10m");
    return host;
}

static void add_endpoint(json_object *endpoints, const struct cloning *from, const char *network,
                         json_object *old) {
    auto_free char *name = clone_name_network(from->id, network);
    auto_json *own = json_new_bytes(container_name(from->app), strlen(container_name(from->app)));
    json_object *endpoint = json_set_object(endpoints, name),
                *aliases = json_set_array(endpoint, "Aliases");
    json_push_new(aliases, own);
    json_each (alias, json_get(old, "Aliases"))
        json_push_new(aliases, alias);
    json_set_shared(endpoint, "Links", json_get(old, "Links"));
}

// Older Engines pass a query on from the host's own network, unless the container names a server.
static void set_networks(json_object *request, const struct cloning *from) {
    json_object *body = json_get(request, "body"), *host = json_get(body, "HostConfig"),
                *endpoints = json_set_object(request, "endpoints"),
                *original = json_get(from->request, "body");
    if (from->joined || text_is(container_network_mode(from->app), "none")) {
        json_set_format(host, "NetworkMode", "%s%s", from->joined ? "container:" : "",
                        from->joined ? from->joined : "none");
        return;
    }
    json_each_member (member, json_get(json_get(original, "NetworkingConfig"), "EndpointsConfig"))
        add_endpoint(endpoints, from, json_member_key(member), json_member_value(member));
    json_each_member (member, json_get(from->request, "endpoints"))
        add_endpoint(endpoints, from, json_member_key(member), json_member_value(member));
    if (!json_first_member(endpoints))
        add_endpoint(endpoints, from, "", NULL);
    auto_free char *first = xstrdup(json_member_key(json_first_member(endpoints)));
    json_set_text(host, "NetworkMode", first);
    json_set_words(host, "Dns", WORDS("127.0.0.1"));
    json_set_shared(host, "ExtraHosts", json_get(json_get(original, "HostConfig"), "ExtraHosts"));
    json_set_shared(json_set_object(json_set_object(body, "NetworkingConfig"), "EndpointsConfig"),
                    first, json_get(endpoints, first));
    json_object_object_del(endpoints, first);
}

json_object *clone_request(const struct cloning *from) {
    json_object *request = json_new_object(), *body = json_set_object(request, "body");
    json_copy_members(body, json_get(from->request, "body"));
    for (const char *const *name =
             WORDS("NetworkingConfig", "MacAddress", "Volumes", "ExposedPorts");
         *name; name++)
        json_object_object_del(body, *name);
    json_set(body, "Labels", write_labels(from));
    json_set(body, "HostConfig", write_host_config(from));
    set_networks(request, from);
    return request;
}
