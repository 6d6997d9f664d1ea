#include "cli/host/engine.h"

#include <ev.h>

#include "reconcile/images.h"

int engine_open(struct site *site, const struct config *config, struct error *err) {
    *site = (struct site){ .docker = docker_new(err), .policy = &config->policy };
    if (!site->docker)
        return -1;
    site->images = images_new(site->docker, site->policy);
    return 0;
}

void engine_close(struct site *site) {
    images_free(site->images);
    docker_free(site->docker);
}

void engine_note_outcome(void *owner, const struct error *err) {
    if (err)
        ((struct outcome *)owner)->err = *err;
}

int engine_await(struct outcome *outcome, struct error *err) {
    while (outcome->op)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    if (!outcome->err.kind)
        return 0;
    *err = outcome->err;
    return -1;
}

void engine_note_reply(void *owner, const struct docker_reply *reply, const struct error *err) {
    ((struct outcome *)owner)->json = json_object_get(reply->json);
    engine_note_outcome(owner, err);
}

static void on_reply(void *owner, const struct docker_reply *reply, const struct error *err) {
    static const struct error empty = { ERR_UNAVAILABLE, "the Engine's answer is empty" };
    engine_note_reply(owner, reply, err || reply->json ? err : &empty);
}

static json_object *await_json(struct outcome *outcome, struct error *err) {
    engine_await(outcome, err);
    return outcome->json;
}

json_object *engine_query(const struct site *site, docker_query *query, const char *name,
                          struct error *err) {
    struct outcome outcome = { 0 };
    query(site->docker, &outcome.op, name, on_reply, &outcome);
    return await_json(&outcome, err);
}

static void on_container(void *owner, json_object *container) {
    json_push(((struct outcome *)owner)->json, json_object_get(container));
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    if (err)
        json_drop(&((struct outcome *)owner)->json);
    engine_note_outcome(owner, err);
}

json_object *engine_list_containers(const struct site *site, struct error *err) {
    struct outcome outcome = { .json = json_new_array() };
    docker_list(site->docker, &outcome.op, 0, on_container, on_listed, &outcome);
    return await_json(&outcome, err);
}

json_object *engine_list_services(const struct site *site, struct error *err) {
    struct outcome outcome = { 0 };
    docker_call(
        site->docker, &outcome.op,
        &(struct docker_request){ .path = "/services", .done = on_reply, .owner = &outcome });
    return await_json(&outcome, err);
}
