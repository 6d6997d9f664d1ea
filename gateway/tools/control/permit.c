#include "gateway/tools/control/permit.h"

#include "gateway/tools/control/network.h"
#include "gateway/tools/control/rules.h"
#include "gateway/tools/inspect.h"
#include "gateway/tools/neighbours.h"
#include "reconcile/gather.h"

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

static void on_neighbours(struct call *call, json_object *neighbours) {
    network_check_start(call, neighbours, on_allowed);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    ((struct permit *)call->state)->label_check = xstrdup(err ? NULL : blueprint->spec.check);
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
