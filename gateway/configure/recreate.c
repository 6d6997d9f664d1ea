#include "gateway/configure/recreate.h"

#include <string.h>

#include "base/text.h"
#include "docker/inspect.h"
#include "gateway/configure/edit.h"
#include "gateway/configure/remount.h"
#include "gateway/history/setup.h"
#include "reconcile/plan/labels.h"

#define COMPOSE "com.docker.compose."

const char *recreate_own_label(json_object *app, json_object *image, const char *name) {
    const char *value = container_compose_label(app, name);
    return value && !text_is(container_compose_label(image, name), value) ? value : NULL;
}

// An image that compose has built names a project and a service too, but never a number.
bool recreate_is_of_compose(json_object *app, json_object *image) {
    return container_compose_label(app, "project") && container_compose_label(app, "service") &&
           (recreate_own_label(app, image, "container-number") ||
            recreate_own_label(app, image, "config-hash"));
}

bool recreate_joins(json_object *host, const char *field, const char *id, const char *name) {
    const char *mode = json_get_text(host, field);
    if (!text_starts(mode, "container:"))
        return false;
    mode += strlen("container:");
    return text_is(mode, name) || (strlen(mode) >= SHORT_ID_LENGTH && text_starts(id, mode));
}

static void drop_inherited(json_object *members, json_object *inherited, json_object *kept) {
    json_each_member (member, inherited) {
        const char *key = json_member_key(member);
        if (json_object_equal(json_get(members, key), json_member_value(member)) &&
            !json_get(kept, key))
            json_object_object_del(members, key);
    }
}

static void apply_members(json_object *members, json_object *changes) {
    json_each_member (change, changes) {
        json_object_object_del(members, json_member_key(change));
        json_set_shared(members, json_member_key(change), json_member_value(change));
    }
}

static json_object *list_variables(json_object *variables) {
    json_object *list = json_new_array();
    json_each_member (member, variables) {
        const char *value = json_as_text(json_member_value(member));
        auto_free char *item =
            xformat("%s%s%s", json_member_key(member), value ? "=" : "", value ? value : "");
        json_push_text(list, item);
    }
    return list;
}

static void set_variables(json_object *body, const struct recreation *from) {
    auto_json *variables = edit_read_variables(json_get(body, "Env")),
              *inherited =
                  edit_read_variables(json_get(json_get(from->old_image, "Config"), "Env"));
    drop_inherited(variables, inherited, json_get(from->service, "environment"));
    apply_members(variables, json_get(from->edit, "env"));
    json_set(body, "Env", list_variables(variables));
}

static void set_command(json_object *body, const struct recreation *from) {
    json_object *usual = json_get(from->old_image, "Config"),
                *entrypoint = json_get(body, "Entrypoint");
    bool inherits = edit_inherits_entrypoint(entrypoint, json_get(body, "Cmd"), from->old_image) &&
                    !json_get(from->service, "entrypoint");
    if (inherits && !json_get(from->service, "command") &&
        json_object_equal(json_get(body, "Cmd"), json_get(usual, "Cmd")))
        json_object_object_del(body, "Cmd");
    if (inherits)
        json_object_object_del(body, "Entrypoint");
    else if (!json_length(entrypoint))
        json_set_words(body, "Entrypoint", WORDS("")); // which switches the image's off
    json_set_shared(body, "Cmd", json_get(from->edit, "command"));
}

static void set_health_check(json_object *body, const struct recreation *from) {
    if (!json_get(body, "Healthcheck"))
        json_set_object(body, "Healthcheck");
    json_object *check = json_get(body, "Healthcheck");
    if (!json_get(from->service, "healthcheck"))
        drop_inherited(check, json_get(json_get(from->old_image, "Config"), "Healthcheck"), NULL);
    apply_members(check, json_get(from->edit, "healthcheck"));
    if (!json_first_member(check))
        json_object_object_del(body, "Healthcheck");
}

// A label of ours that narrows the sandbox stays, even if the old image was all that set it.
static void set_labels(json_object *body, const struct recreation *from) {
    json_object *labels = json_get(body, "Labels");
    auto_json *kept = labels_pick_ours(labels);
    bool is_of_compose = recreate_is_of_compose(from->app, from->old_image);
    for (const char *const *name = WORDS(COMPOSE "project", COMPOSE "service", COMPOSE "version",
                                         COMPOSE "container-number", COMPOSE "oneoff");
         is_of_compose && *name; name++)
        json_set_bool(kept, *name, true);
    drop_inherited(labels, container_labels(from->old_image), kept);
    labels_drop_mark(labels);
    if (!is_of_compose)
        return;
    // With the old hash, an owner who put the file back would find `compose up` doing nothing.
    json_set_text(labels, COMPOSE "config-hash", "sidebox");
    json_set_shared(labels, COMPOSE "image", json_get(from->new_image, "Id"));
    json_object_object_del(labels, COMPOSE "replace");
}

static void drop_what_the_image_gave(json_object *body, const struct recreation *from) {
    static const char *const plain[][2] = { { "User", "user" },
                                            { "WorkingDir", "working_dir" },
                                            { "StopSignal", "stop_signal" } };
    json_object *usual = json_get(from->old_image, "Config");
    for (size_t i = 0; i < COUNT(plain); i++)
        if (json_object_equal(json_get(body, plain[i][0]), json_get(usual, plain[i][0])) &&
            !json_get(from->service, plain[i][1]))
            json_object_object_del(body, plain[i][0]);
    drop_inherited(json_get(body, "Volumes"), json_get(usual, "Volumes"), NULL);
    drop_inherited(json_get(body, "ExposedPorts"), json_get(usual, "ExposedPorts"),
                   json_get(json_get(body, "HostConfig"), "PortBindings"));
}

static void set_open_files(json_object *host, json_object *edit) {
    json_object *limits = json_new_array();
    json_each (limit, json_get(host, "Ulimits"))
        if (!text_is(json_get_text(limit, "Name"), "nofile"))
            json_push(limits, json_object_get(limit));
    if (json_get_int(edit, "open_files")) {
        json_object *limit = json_push_object(limits);
        json_set_text(limit, "Name", "nofile");
        json_set_int(limit, "Soft", json_get_int(edit, "open_files"));
        json_set_int(limit, "Hard", json_get_int(edit, "most_files"));
    }
    json_set(host, "Ulimits", limits);
}

static void set_limits(json_object *host, json_object *edit) {
    double cpus = json_get_number(edit, "cpus"), period = json_get_number(host, "CpuPeriod");
    if (json_get(edit, "memory") &&
        (json_get_int(host, "MemorySwap") == 2 * json_get_int(host, "Memory") ||
         !json_get_int(edit, "memory")))
        json_set_int(host, "MemorySwap", 0);
    json_set_shared(host, "Memory", json_get(edit, "memory"));
    json_set_shared(host, "MemorySwap", json_get(edit, "swap"));
    json_set_shared(host, "PidsLimit", json_get(edit, "pids"));
    json_set_shared(host, "ShmSize", json_get(edit, "shm_size"));
    // The Engine refuses to be given both.
    if (json_get(edit, "cpus") && (json_get_int(host, "CpuQuota") > 0 || period > 0))
        json_set_int(host, "CpuQuota", (int64_t)(cpus * (period > 0 ? period : 100000) + 0.5));
    else if (json_get(edit, "cpus"))
        json_set_int(host, "NanoCpus", (int64_t)(cpus * 1e9 + 0.5));
    if (json_get(edit, "open_files"))
        set_open_files(host, edit);
}

static json_object *copy_endpoint(json_object *old, const struct recreation *from) {
    json_object *endpoint = json_new_object(), *mac = json_get(old, "MacAddress");
    for (const char *const *field = WORDS("IPAMConfig", "Links", "DriverOpts", "GwPriority");
         *field; field++)
        json_set_shared(endpoint, *field, json_get(old, *field));
    json_each (alias, json_get(old, "Aliases"))
        if (json_object_get_string_len(alias) != SHORT_ID_LENGTH ||
            !text_starts(container_id(from->app), json_object_get_string(alias)))
            json_push(json_ensure_array(endpoint, "Aliases"), json_object_get(alias));
    // A chosen address looks just like a generated one.
    bool is_chosen = json_object_equal(mac, json_get(json_get(from->app, "Config"), "MacAddress"));
    json_each_member (member, json_get(from->service, "networks"))
        is_chosen |= json_as_text(mac) &&
                     text_is_any_case(json_get_text(json_member_value(member), "mac_address"),
                                      json_as_text(mac));
    json_set_shared(endpoint, "MacAddress", is_chosen ? mac : NULL);
    return endpoint;
}

// As compose would make it. The default bridge has no names.
static json_object *new_endpoint(const char *network, const struct recreation *from) {
    json_object *endpoint = json_new_object();
    if (text_is(network, "bridge") || !recreate_is_of_compose(from->app, from->old_image))
        return endpoint;
    json_set_words(endpoint, "Aliases",
                   WORDS(container_name(from->app), container_compose_label(from->app, "service")));
    json_each_member (member, container_networks(from->app))
        json_set_shared(endpoint, "Links", json_get(json_member_value(member), "Links"));
    return endpoint;
}

static json_object *list_endpoints(const struct recreation *from) {
    json_object *endpoints = json_new_object(), *changes = json_get(from->edit, "networks");
    json_each_member (member, container_networks(from->app))
        json_set(endpoints, json_member_key(member),
                 copy_endpoint(json_member_value(member), from));
    json_each_member (change, changes) {
        const char *name = json_member_key(change);
        if (!json_get_bool(changes, name))
            json_object_object_del(endpoints, name);
        else if (!json_get(endpoints, name))
            json_set(endpoints, name, new_endpoint(name, from));
    }
    return endpoints;
}

// Older Engines take only one network with the create, and that must be the one of NetworkMode.
static void set_first_network(json_object *body, json_object *endpoints, json_object *app) {
    const char *mode = container_network_mode(app), *first = NULL;
    json_each_member (member, container_networks(app))
        if (text_is(json_member_key(member), text_is(mode, "default") ? "bridge" : mode) ||
            (strlen(mode) >= SHORT_ID_LENGTH &&
             text_starts(json_get_text(json_member_value(member), "NetworkID"), mode)))
            first = json_member_key(member);
    if (text_starts(mode, "container:"))
        return;
    if (!first || !json_get(endpoints, first)) {
        first =
            json_first_member(endpoints) ? json_member_key(json_first_member(endpoints)) : "none";
        json_set_text(json_get(body, "HostConfig"), "NetworkMode", first);
    }
    json_set_shared(json_set_object(json_set_object(body, "NetworkingConfig"), "EndpointsConfig"),
                    first, json_get(endpoints, first));
    json_object_object_del(endpoints, first);
}

static void drop_host_name(json_object *body, json_object *app) {
    const char *name = json_get_text_or(body, "Hostname", "");
    if (text_starts(container_network_mode(app), "container:")) {
        for (const char *const *field = WORDS("Hostname", "Domainname", "ExposedPorts"); *field;
             field++)
            json_object_object_del(body, *field);
    } else if (strlen(name) == SHORT_ID_LENGTH && text_starts(container_id(app), name)) {
        json_object_object_del(body, "Hostname");
    }
}

json_object *recreate_request(const struct recreation *from) {
    json_object *request = json_new_object(), *body = json_copy(json_get(from->app, "Config")),
                *host = json_copy(json_get(from->app, "HostConfig")),
                *endpoints = list_endpoints(from);
    json_set(request, "body", body);
    json_set(request, "endpoints", endpoints);
    json_set(body, "HostConfig", host);
    json_set_text(body, "Image", from->image);
    drop_what_the_image_gave(body, from);
    drop_host_name(body, from->app);
    set_variables(body, from);
    set_command(body, from);
    set_health_check(body, from);
    set_labels(body, from);
    set_limits(host, from->edit);
    remount_keep(body, from->app, from->present);
    remount_edit(body, from->edit);
    set_first_network(body, endpoints, from->app);
    return request;
}

static json_object *overlay(json_object *usual, json_object *own) {
    json_object *all = json_new_object();
    json_copy_members(all, usual);
    json_copy_members(all, own);
    return all;
}

// As the Engine does when it creates a container.
static json_object *merge_with_image(json_object *body, json_object *usual) {
    json_object *config = overlay(NULL, body);
    auto_json *inherited = edit_read_variables(json_get(usual, "Env")),
              *own = edit_read_variables(json_get(body, "Env")), *all = overlay(inherited, own);
    json_set(config, "Env", list_variables(all));
    for (const char *const *name = WORDS("User", "WorkingDir", "Entrypoint"); *name; name++)
        if (!json_get(body, *name))
            json_set_shared(config, *name, json_get(usual, *name));
    if (!json_length(json_get(body, "Cmd")))
        json_set(config, "Cmd",
                 json_get(body, "Entrypoint") ? NULL : json_object_get(json_get(usual, "Cmd")));
    if (text_is(json_as_text(json_at(json_get(body, "Entrypoint"), 0)), ""))
        json_object_object_del(config, "Entrypoint");
    if (json_get(usual, "Healthcheck"))
        json_set(config, "Healthcheck",
                 overlay(json_get(usual, "Healthcheck"), json_get(body, "Healthcheck")));
    return config;
}

json_object *recreate_foresee(const struct recreation *from, json_object *request) {
    json_object *body = json_get(request, "body");
    auto_json *container = json_new_object();
    json_set_shared(container, "Image", json_get(from->new_image, "Id"));
    json_set(container, "Config", merge_with_image(body, json_get(from->new_image, "Config")));
    json_set_shared(container, "HostConfig", json_get(body, "HostConfig"));
    json_set(json_set_object(container, "NetworkSettings"), "Networks", list_endpoints(from));
    json_object *setup = setup_read(container, NULL);
    auto_json *mounts = container_describe_mounts(from->app);
    json_set(setup, "mounts", edit_apply_mounts(from->edit, mounts));
    return setup;
}
