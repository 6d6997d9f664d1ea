#include "gateway/tools/control/permit.h"

#include "base/timer.h"
#include "docker/containers.h"
#include "gateway/tools/control/rules.h"
#include "gateway/tools/observe.h"
#include "reconcile/gather.h"

// Decides whether a key may connect an app to a network, or disconnect it: only if that network has
// another app in which the key may run commands. So the key gains no reach that it did not have.

// `network_id` is lent.
typedef void network_allowed(struct call *call, const char *network_id);

struct network_check {
    struct op op;
    struct op *step;
    struct call *call;
    json_object *neighbours;
    size_t next;
    network_allowed *allowed;
};

static void network_check_free(struct op *op) {
    struct network_check *check = CONTAINER_OF(op, struct network_check, op);
    op_cancel(&check->step);
    json_object_put(check->neighbours);
    free(check);
}

// Compose puts its project's name before a network's.
static const char *network_id_in(const struct call *call, json_object *neighbour) {
    const char *name = json_get_text(call->arguments, "network");
    auto_free char *full = xformat("%s_%s", call->app->project ? call->app->project : "", name);
    json_object *networks = container_networks(neighbour);
    return json_get_text(json_get(networks, json_get(networks, name) ? name : full), "NetworkID");
}

static void try_next(void *owner);

static void on_neighbour_gathered(void *owner, struct blueprint *debugger, bool refused,
                                  const struct error *err) {
    struct network_check *check = owner;
    if (err) {
        try_next(check);
        return;
    }
    op_end(&check->op);
    check->allowed(check->call,
                   network_id_in(check->call, json_at(check->neighbours, check->next - 1)));
    op_free(&check->op);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct network_check *check = owner;
    if (err)
        try_next(check);
    else
        gather_start(check->call->services.site, &check->step, reply->json, ROLE_DEBUGGER,
                     on_neighbour_gathered, check);
}

static void try_next(void *owner) {
    struct network_check *check = owner;
    struct call *call = check->call;
    while (check->next < json_length(check->neighbours)) {
        json_object *neighbour = json_at(check->neighbours, check->next++);
        if (container_state(neighbour) == STATE_RUNNING && network_id_in(call, neighbour) &&
            !text_is(container_id(neighbour), call->app_id)) {
            docker_inspect(call->services.site->docker, &check->step, container_id(neighbour),
                           on_inspected, check);
            return;
        }
    }
    // The same words whether or not there is such a network.
    call_refuse(call, ERR_FORBIDDEN,
                "no other running app that this key may enter is on a network '%.200s', so only "
                "the operator can do "
                "this. sandbox_inspect_app shows an app's networks",
                json_get_text(call->arguments, "network"));
}

// Uses call->step and the argument `network`. If the answer is no, the call fails.
// `neighbours` is as neighbours.h gives it.
static void network_check_start(struct call *call, json_object *neighbours,
                                network_allowed *allowed) {
    struct network_check *check = xalloc(sizeof *check);
    *check = (struct network_check){ .call = call,
                                     .neighbours = json_object_get(neighbours),
                                     .allowed = allowed };
    op_begin(&check->op, &call->step, network_check_free);
    timer_start(&check->step, 0, try_next, check);
}

struct permit {
    json_object *app;
    char *label_check;
    permit_done *done;
};

static void permit_clear(void *state) {
    struct permit *permit = state;
    json_object_put(permit->app);
    free(permit->label_check);
}

static void on_allowed(struct call *call, const char *network_id) {
    const struct permit *permit = call->state;
    permit->done(call, permit->app, network_id, permit->label_check);
}

static void on_neighbours(struct call *call, json_object *neighbours, json_object *unused) {
    network_check_start(call, neighbours, on_allowed);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    ((struct permit *)call->state)->label_check =
        xstrdup(err || text_is(blueprint->spec.check, "none") ? NULL : blueprint->spec.check);
    if (err)
        call_refuse(call, refused ? ERR_FORBIDDEN : ERR_UNAVAILABLE,
                    "it is not known whether this app may be controlled: %s", err->text);
    else if (blueprint->why_closed)
        call_refuse(call, ERR_FORBIDDEN, "%s", blueprint->why_closed);
    else if (json_get(call->arguments, "network"))
        neighbours_start(call, on_neighbours);
    else
        on_allowed(call, NULL);
}

static void on_app(struct call *call, json_object *app) {
    struct error err;
    if (rules_check_app(call->arguments, app, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    ((struct permit *)call->state)->app = json_object_get(app);
    // Of the roles, only this one asks nothing of the app's state or network.
    gather_start(call->services.site, &call->step, app, ROLE_RESCUE, on_gathered, call);
}

void permit_start(struct call *call, permit_done *done) {
    ((struct permit *)call_new_state(call, sizeof(struct permit), permit_clear))->done = done;
    inspect_start(call, on_app);
}
