#include "docker/inspect.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/clone_name.h"
#include "base/json_stream.h"
#include "base/text.h"
#include "base/timestamp.h"

static const char *const state_names[] = { "gone",       "created", "running",  "paused",
                                           "restarting", "exited",  "removing", "dead" };

const char *state_name(enum state state) {
    return state_names[state];
}

bool state_is_up(enum state state) {
    return state == STATE_RUNNING || state == STATE_PAUSED;
}

struct parked_name parked_name(const char *side, const char *id) {
    struct parked_name name;
    snprintf(name.text, sizeof name.text, "sidebox-%.3s-%.12s", side, id);
    return name;
}

bool name_is_parked(const char *name) {
    return (text_starts(name, "sidebox-old-") || text_starts(name, "sidebox-new-")) &&
           text_is_hex(name + strlen("sidebox-old-"), SHORT_ID_LENGTH);
}

enum state container_state(json_object *container) {
    if (!container)
        return STATE_ABSENT;
    json_object *state = json_get(container, "State");
    const char *status =
        json_is_object(state) ? json_get_text(state, "Status") : json_as_text(state);
    for (size_t i = STATE_CREATED; i < COUNT(state_names); i++)
        if (text_is(status, state_names[i]))
            return (enum state)i;
    return STATE_EXITED;
}

const char *container_id(json_object *container) {
    return json_get_text_or(container, "Id", "");
}

const char *container_name(json_object *container) {
    const char *name = json_get_text_or(container, "Name", "/");
    // A listing also has the names by which linked containers know it, such as /web/db.
    json_each (item, json_get(container, "Names"))
        if (text_starts(json_as_text(item), "/") && !strchr(json_as_text(item) + 1, '/'))
            name = json_as_text(item);
    return name + (*name == '/');
}

json_object *container_labels(json_object *container) {
    json_object *config = json_get(container, "Config");
    return json_get(config ? config : container, "Labels");
}

json_object *container_networks(json_object *container) {
    return json_get(json_get(container, "NetworkSettings"), "Networks");
}

bool container_has_address(json_object *container) {
    json_each_member (member, container_networks(container)) {
        json_object *network = json_member_value(member);
        if (*json_get_text_or(network, "IPAddress", "") ||
            *json_get_text_or(network, "GlobalIPv6Address", ""))
            return true;
    }
    return false;
}

const char *container_network_mode(json_object *container) {
    return json_get_text_or(json_get(container, "HostConfig"), "NetworkMode", "");
}

bool container_is_finished_task(json_object *container) {
    return container_state(container) == STATE_EXITED &&
           *json_get_text_or(container_labels(container), "com.docker.swarm.task.id", "");
}

int container_exit_code(json_object *inspected) {
    return (int)json_get_int(json_get(inspected, "State"), "ExitCode");
}

double container_cpu_limit(json_object *inspected) {
    json_object *host = json_get(inspected, "HostConfig");
    double period =
        json_get_int(host, "CpuPeriod") > 0 ? json_get_number(host, "CpuPeriod") : 100000;
    return json_get_int(host, "NanoCpus") ? json_get_number(host, "NanoCpus") / 1e9
                                          : MAX(json_get_number(host, "CpuQuota"), 0) / period;
}

int64_t container_time(json_object *inspected, const char *field) {
    int64_t time = 0;
    timestamp_parse(json_get_text(json_get(inspected, "State"), field), &time);
    return time;
}

int64_t container_created(json_object *inspected) {
    int64_t time = 0;
    timestamp_parse(json_get_text(inspected, "Created"), &time);
    return time;
}

json_object *container_health(json_object *inspected) {
    return json_get(json_get(inspected, "State"), "Health");
}

const char *container_health_status(json_object *inspected) {
    json_object *health = container_health(inspected), *log = json_get(health, "Log");
    const char *status = json_get_text(health, "Status");
    // A pause leaves the Engine saying unhealthy until the next check.
    bool has_only_paused = state_is_up(container_state(inspected)) && json_length(log) &&
                           !json_get_int(json_at(log, json_length(log) - 1), "ExitCode");
    return text_is(status, "unhealthy") && has_only_paused ? "healthy" : status;
}

bool container_is_unreadable(json_object *listed) {
    return json_get_bool(listed, JSON_STREAM_CUT);
}

const char *container_own_profile(json_object *container) {
    const char *profile = json_get_text_or(container, "AppArmorProfile", "");
    return *profile && !text_is(profile, "docker-default") ? profile : NULL;
}

// The first place has those of -p even while the app is down, and the second those of -P too.
json_object *container_published_ports(json_object *inspected) {
    json_object *ports = json_new_array(),
                *bindings = json_get(json_get(inspected, "HostConfig"), "PortBindings");
    if (json_get_bool(json_get(inspected, "HostConfig"), "PublishAllPorts"))
        bindings = json_get(json_get(inspected, "NetworkSettings"), "Ports");
    json_each_member (member, bindings)
        if (text_ends(json_member_key(member), "/tcp") && json_length(json_member_value(member)))
            json_push(ports, json_object_new_int((int)strtol(json_member_key(member), NULL, 10)));
    return ports;
}

const char *container_compose_label(json_object *container, const char *name) {
    auto_free char *key = xformat(
        "%s%s", clone_id_of(container_name(container)) ? LABELS_OF_CLONE : "com.docker.compose.",
        name);
    return json_get_text(container_labels(container), key);
}

const char *container_project(json_object *container) {
    json_object *labels = container_labels(container);
    return json_get_text_or(labels, "com.docker.stack.namespace",
                            container_compose_label(container, "project"));
}

json_object *container_describe_mounts(json_object *inspected) {
    json_object *mounts = json_new_array();
    json_each (mounted, json_get(inspected, "Mounts")) {
        json_object *mount = json_push_object(mounts);
        json_set_text(mount, "path", json_get_text(mounted, "Destination"));
        json_set_text(mount, "type", json_get_text(mounted, "Type"));
        json_set_text(mount, "source",
                      json_get_text_or(mounted, "Name", json_get_text(mounted, "Source")));
        json_set_bool(mount, "read_only", !json_get_bool(mounted, "RW"));
    }
    json_each_member (member, json_get(json_get(inspected, "HostConfig"), "Tmpfs")) {
        json_object *mount = json_push_object(mounts);
        json_set_text(mount, "path", json_member_key(member));
        json_set_text(mount, "type", "tmpfs");
        json_set_shared(mount, "options", json_member_value(member));
    }
    return mounts;
}
