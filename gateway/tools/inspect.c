#include "gateway/tools/inspect.h"

struct inspect {
    struct op op;
    struct op *request;
    struct call *call;
    void (*done)(struct call *call, json_object *app);
};

static void inspect_free(struct op *op) {
    struct inspect *inspect = CONTAINER_OF(op, struct inspect, op);
    op_cancel(&inspect->request);
    free(inspect);
}

int inspect_check(const struct call *call, json_object *app, struct error *err) {
    if (text_is(container_id(app), call->app_id) &&
        key_reaches(call->caller->key, container_name(app)))
        return 0;
    return match_not_found(json_get_text(call->arguments, "app"), err);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct inspect inspect = *(struct inspect *)owner;
    struct error gone;
    op_cancel(inspect.op.slot);
    if (!err || err->kind == ERR_NOT_FOUND)
        err = inspect_check(inspect.call, err ? NULL : reply->json, &gone) < 0 ? &gone : NULL;
    if (!call_failed(inspect.call, err))
        inspect.done(inspect.call, reply->json);
}

void inspect_start(struct call *call, void (*done)(struct call *call, json_object *app)) {
    struct inspect *inspect = xalloc(sizeof *inspect);
    *inspect = (struct inspect){ .call = call, .done = done };
    op_begin(&inspect->op, &call->step, inspect_free);
    docker_inspect(call->services.site->docker, &inspect->request, call->app_id, on_inspected,
                   inspect);
}
