#include "reconcile/gather.h"

#include <string.h>

#include "base/timer.h"
#include "docker/archive.h"
#include "docker/host.h"
#include "reconcile/image_labels.h"
#include "reconcile/plan/access.h"
#include "reconcile/plan/host_paths.h"
#include "reconcile/plan/platform.h"

enum { LONGEST_CHAIN = 16 };

struct gathering {
    struct op op;
    const struct site *site;
    struct op *step;
    json_object *app, *volumes, *sockets, *asked;
    struct strings volumes_from; // the containers that the app takes volumes from, at any remove
    bool volumes_from_is_gone;
    const char *host_network;
    bool network_is_gone, is_for_reading;
    enum role role;
    struct spec spec;
    size_t hops, next_source, mount;
    gather_done *done;
    void *owner;
};

static void gathering_free(struct op *op) {
    struct gathering *gathering = CONTAINER_OF(op, struct gathering, op);
    op_cancel(&gathering->step);
    json_object_put(gathering->app);
    json_object_put(gathering->volumes);
    json_object_put(gathering->sockets);
    json_object_put(gathering->asked);
    strings_free(&gathering->volumes_from);
    spec_free(&gathering->spec);
    free(gathering);
}

static void gathering_fail(struct gathering *gathering, bool refused, const struct error *err) {
    op_end(&gathering->op);
    gathering->done(gathering->owner, NULL, refused, err);
    op_free(&gathering->op);
}

static void succeed(struct gathering *gathering) {
    const struct site *site = gathering->site;
    struct mount_facts facts = {
        .app = gathering->app,
        .asked = gathering->asked,
        .volumes_from_is_gone = gathering->volumes_from_is_gone,
        .volumes = gathering->volumes,
        .sockets = gathering->sockets,
        .data_root = json_get_text(docker_info(site->docker), "DockerRootDir"),
        .engine_socket = docker_get_host(site->docker)->endpoint.unix_socket,
        .host_network = gathering->host_network,
        .network_is_gone = gathering->network_is_gone,
        .remaps_users = platform_has(docker_info(site->docker), "userns"),
        .spec = &gathering->spec,
        .share_by_name = site->policy->share_by_name,
        .role = gathering->role,
    };
    auto_free char *why_barred = access_why_barred(&facts, site->policy);
    struct blueprint *blueprint = blueprint_new(&gathering->spec, &facts, site->policy);
    blueprint->is_barred = why_barred;
    const struct role_traits *role = &roles[gathering->role];
    const char *why_not = role->only_visits
                              ? (blueprint->allows_visitor ? NULL : "it may have none")
                          : role->joins_processes     ? blueprint->why_no_debugger
                          : gathering->is_for_reading ? NULL
                                                      : why_barred;
    if (why_not) {
        struct error err;
        error_format(&err, ERR_FORBIDDEN, "%s", why_not);
        gathering_fail(gathering, true, &err);
    } else {
        op_end(&gathering->op);
        gathering->done(gathering->owner, blueprint, false, NULL);
        op_free(&gathering->op);
    }
    blueprint_drop(blueprint);
}

static void inspect_next_mount(struct gathering *gathering);

static void on_volume(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct gathering *gathering = owner;
    if (err) {
        gathering_fail(gathering, false, err);
        return;
    }
    json_set_shared(gathering->volumes, json_get_text_or(reply->json, "Name", ""), reply->json);
    inspect_next_mount(gathering);
}

static void on_opaque_bind(void *owner, const struct archive_stat *stat, const struct error *err) {
    struct gathering *gathering = owner;
    json_object *mounted = json_at(json_get(gathering->app, "Mounts"), gathering->mount - 1);
    if (err && err->kind == ERR_DISCONNECTED) {
        gathering_fail(gathering, false, err);
        return;
    }
    json_set_bool(gathering->sockets, json_get_text_or(mounted, "Destination", ""),
                  !stat || stat->type == TAR_OTHER);
    inspect_next_mount(gathering);
}

static void inspect_next_mount(struct gathering *gathering) {
    json_object *mounts = json_get(gathering->app, "Mounts");
    while (gathering->mount < json_length(mounts)) {
        json_object *mounted = json_at(mounts, gathering->mount++);
        // Only these, since such a request makes the Engine create a source that is missing.
        if (host_path_is_opaque(json_get_text_or(mounted, "Source", ""))) {
            archive_stat(gathering->site->docker, &gathering->step, "",
                         container_id(gathering->app), json_get_text_or(mounted, "Destination", ""),
                         on_opaque_bind, gathering);
            return;
        }
        if (!text_is(json_get_text(mounted, "Driver"), "local"))
            continue;
        docker_inspect_volume(gathering->site->docker, &gathering->step,
                              json_get_text_or(mounted, "Name", ""), on_volume, gathering);
        return;
    }
    succeed(gathering);
}

static void note_asked_mounts(struct gathering *gathering, json_object *container);

static void on_volumes_from(void *owner, const struct docker_reply *reply,
                            const struct error *err) {
    struct gathering *gathering = owner;
    gathering->volumes_from_is_gone |= err != NULL;
    if (err && err->kind != ERR_NOT_FOUND)
        gathering_fail(gathering, false, err);
    else
        note_asked_mounts(gathering, reply->json);
}

static void note_asked_mounts(struct gathering *gathering, json_object *container) {
    json_each (asked, json_get(json_get(container, "HostConfig"), "Mounts"))
        json_push(gathering->asked, json_object_get(asked));
    json_each (item, json_get(json_get(container, "HostConfig"), "VolumesFrom")) {
        const char *with_mode = json_as_text(item) ? json_as_text(item) : "";
        auto_free char *name = xstrndup(with_mode, strcspn(with_mode, ":"));
        if (!strings_have(&gathering->volumes_from, name))
            strings_add(&gathering->volumes_from, name);
    }
    if (gathering->next_source < gathering->volumes_from.count)
        docker_inspect(gathering->site->docker, &gathering->step,
                       gathering->volumes_from.items[gathering->next_source++], on_volumes_from,
                       gathering);
    else
        inspect_next_mount(gathering);
}

static void note_host_network(struct gathering *gathering, const char *finding) {
    gathering->host_network = finding;
    note_asked_mounts(gathering, gathering->app);
}

static void follow_network(struct gathering *gathering, json_object *container);

static void on_network_owner(void *owner, const struct docker_reply *reply,
                             const struct error *err) {
    ((struct gathering *)owner)->network_is_gone = err;
    if (!err)
        follow_network(owner, reply->json);
    else if (err->kind == ERR_NOT_FOUND)
        note_host_network(owner, "the app is in the network of a container that is gone, which may "
                                 "have been the host's");
    else
        gathering_fail(owner, false, err);
}

static void follow_network(struct gathering *gathering, json_object *container) {
    const char *mode = container_network_mode(container);
    if (text_is(mode, "host") || json_get(container_networks(container), "host"))
        note_host_network(gathering, "the app is on the host's network");
    else if (!text_starts(mode, "container:"))
        note_asked_mounts(gathering, gathering->app);
    else if (++gathering->hops > LONGEST_CHAIN)
        note_host_network(
            gathering, "the app's network comes through too many containers to tell whose it is");
    else
        docker_inspect(gathering->site->docker, &gathering->step, mode + strlen("container:"),
                       on_network_owner, gathering);
}

static void read_labels(void *owner, const struct error *failure) {
    struct gathering *gathering = owner;
    const struct policy *policy = gathering->site->policy;
    struct error err;
    if (failure)
        gathering_fail(gathering, false, failure);
    else if (labels_parse(container_labels(gathering->app), policy, &gathering->spec, &err) < 0 ||
             (gathering->spec.is_vm &&
              platform_check_vm(docker_info(gathering->site->docker), &err) < 0))
        gathering_fail(gathering, true, &err);
    else
        follow_network(gathering, gathering->app);
}

static void begin(void *owner) {
    struct gathering *gathering = owner;
    if (image_labels_must_ask(gathering->site, gathering->app))
        image_labels_ask(gathering->site, &gathering->step, gathering->app, read_labels, gathering);
    else
        read_labels(gathering, NULL);
}

void gather_start(const struct site *site, struct op **slot, json_object *app, enum role role,
                  gather_done *done, void *owner) {
    struct gathering *gathering = xalloc(sizeof *gathering);
    *gathering = (struct gathering){ .site = site,
                                     .app = json_object_get(app),
                                     .volumes = json_new_object(),
                                     .sockets = json_new_object(),
                                     .asked = json_new_array(),
                                     .role = role,
                                     .done = done,
                                     .owner = owner };
    op_begin(&gathering->op, slot, gathering_free);
    timer_start(&gathering->step, 0, begin, gathering);
}

void gather_for_reading(const struct site *site, struct op **slot, json_object *app, enum role role,
                        gather_done *done, void *owner) {
    gather_start(site, slot, app, role, done, owner);
    CONTAINER_OF(*slot, struct gathering, op)->is_for_reading = true;
}
