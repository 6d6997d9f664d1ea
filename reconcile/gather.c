#include "reconcile/gather.h"

#include <string.h>

#include "base/timer.h"
#include "docker/host.h"

enum { LONGEST_CHAIN = 16 };

struct survey {
    struct op op;
    const struct site *site;
    struct op *step;
    json_object *app, *volumes, *asked;
    struct strings holders; // the containers that the app takes volumes from, at any remove
    bool has_lost_holder;
    enum role role;
    struct spec spec;
    size_t hops, holder, mount;
    survey_done *done;
    void *owner;
};

static void survey_free(struct op *op) {
    struct survey *survey = CONTAINER_OF(op, struct survey, op);
    op_cancel(&survey->step);
    json_object_put(survey->app);
    json_object_put(survey->volumes);
    json_object_put(survey->asked);
    strings_free(&survey->holders);
    spec_free(&survey->spec);
    free(survey);
}

static void fail(struct survey *survey, bool refused, const struct error *err) {
    op_end(&survey->op);
    survey->done(survey->owner, NULL, refused, err);
    survey_free(&survey->op);
}

static void succeed(struct survey *survey) {
    const struct site *site = survey->site;
    struct mount_facts facts = {
        .app = survey->app,
        .asked = survey->asked,
        .has_lost_holder = survey->has_lost_holder,
        .volumes = survey->volumes,
        .data_root = json_get_text(docker_info(site->docker), "DockerRootDir"),
        .engine_socket = docker_get_host(site->docker)->endpoint.unix_socket,
        .spec = &survey->spec,
        .share_by_name = site->policy->share_by_name,
        .role = survey->role,
    };
    struct blueprint *blueprint = blueprint_new(&survey->spec, &facts, site->policy);
    op_end(&survey->op);
    survey->done(survey->owner, blueprint, false, NULL);
    blueprint_drop(blueprint);
    survey_free(&survey->op);
}

static void inspect_next_volume(struct survey *survey);

static void on_volume(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct survey *survey = owner;
    if (err) {
        fail(survey, false, err);
        return;
    }
    json_set_shared(survey->volumes, json_get_text_or(reply->json, "Name", ""), reply->json);
    inspect_next_volume(survey);
}

static void inspect_next_volume(struct survey *survey) {
    json_object *mounts = json_get(survey->app, "Mounts");
    while (survey->mount < json_length(mounts)) {
        json_object *mounted = json_at(mounts, survey->mount++);
        if (!text_is(json_get_text(mounted, "Driver"), "local"))
            continue;
        auto_free char *name = text_url_escape(json_get_text_or(mounted, "Name", ""));
        auto_free char *path = xformat("/volumes/%s", name);
        docker_call(survey->site->docker, &survey->step,
                    &(struct docker_request){ .path = path, .done = on_volume, .owner = survey });
        return;
    }
    succeed(survey);
}

static void note_asked_mounts(struct survey *survey, json_object *container);

static void on_holder(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct survey *survey = owner;
    survey->has_lost_holder |= err != NULL;
    if (err && err->kind != ERR_NOT_FOUND)
        fail(survey, false, err);
    else
        note_asked_mounts(survey, reply->json);
}

static void note_asked_mounts(struct survey *survey, json_object *container) {
    json_each (asked, json_get(json_get(container, "HostConfig"), "Mounts"))
        json_push(survey->asked, json_object_get(asked));
    json_each (item, json_get(json_get(container, "HostConfig"), "VolumesFrom")) {
        const char *with_mode = json_as_text(item) ? json_as_text(item) : "";
        auto_free char *name = xstrndup(with_mode, strcspn(with_mode, ":"));
        if (!strings_have(&survey->holders, name))
            strings_add(&survey->holders, name);
    }
    if (survey->holder < survey->holders.count)
        docker_inspect(survey->site->docker, &survey->step, survey->holders.items[survey->holder++],
                       on_holder, survey);
    else
        inspect_next_volume(survey);
}

static void refuse_network(struct survey *survey, const char *finding) {
    struct error err;
    error_format(&err, ERR_FORBIDDEN,
                 "%s; set the label sandbox.network=none, or run sidebox with --allow host-network",
                 finding);
    fail(survey, true, &err);
}

static void follow_network(struct survey *survey, json_object *container);

static void on_network_owner(void *owner, const struct docker_reply *reply,
                             const struct error *err) {
    if (!err)
        follow_network(owner, reply->json);
    else if (err->kind == ERR_NOT_FOUND)
        refuse_network(owner, "the app is in the network of a container that is gone, which may "
                              "have been the host's");
    else
        fail(owner, false, err);
}

static void follow_network(struct survey *survey, json_object *container) {
    const char *mode = container_network_mode(container);
    if (text_is(mode, "host") ||
        json_get(json_get(json_get(container, "NetworkSettings"), "Networks"), "host"))
        refuse_network(survey, "the app is on the host's network, and its sandbox would be too");
    else if (!text_starts(mode, "container:"))
        note_asked_mounts(survey, survey->app);
    else if (++survey->hops > LONGEST_CHAIN)
        refuse_network(survey,
                       "the app's network comes through too many containers to tell whose it is");
    else
        docker_inspect(survey->site->docker, &survey->step, mode + strlen("container:"),
                       on_network_owner, survey);
}

static void begin(void *owner) {
    struct survey *survey = owner;
    const struct policy *policy = survey->site->policy;
    struct error err;
    if (labels_parse(container_labels(survey->app), policy, &survey->spec, &err) < 0)
        fail(survey, true, &err);
    else if (survey->spec.no_network || survey->role == ROLE_RESCUE ||
             policy_allows(policy, "host-network", NULL))
        note_asked_mounts(survey, survey->app);
    else
        follow_network(survey, survey->app);
}

void survey_start(const struct site *site, struct op **slot, json_object *app, enum role role,
                  survey_done *done, void *owner) {
    struct survey *survey = xalloc(sizeof *survey);
    *survey = (struct survey){ .site = site,
                               .app = json_object_get(app),
                               .volumes = json_new_object(),
                               .asked = json_new_array(),
                               .role = role,
                               .done = done,
                               .owner = owner };
    op_begin(&survey->op, slot, survey_free);
    timer_start(&survey->step, 0, begin, survey);
}
