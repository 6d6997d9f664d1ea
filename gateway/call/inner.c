#include "gateway/call/inner.h"

#include "base/timer.h"

struct inner {
    struct op op;
    struct call call;
    inner_done *done;
    void *owner;
};

static void inner_free(struct op *op) {
    struct inner *inner = CONTAINER_OF(op, struct inner, op);
    call_clear(&inner->call);
    json_object_put(inner->call.arguments);
    json_object_put(inner->call.result);
    json_object_put(inner->call.app);
    free(inner);
}

static void on_ended(struct call *call, const struct error *err) {
    struct inner *inner = CONTAINER_OF(call, struct inner, call);
    op_end(&inner->op);
    inner->done(inner->owner, err ? NULL : call->result, err);
    op_free(&inner->op);
}

static void begin(void *owner) {
    call_run(owner);
}

void inner_start(const struct call *outer, struct op **slot, const struct inner_request *request) {
    assert(request->tool->scope <= outer->tool->scope);
    struct inner *inner = xalloc(sizeof *inner);
    *inner = (struct inner){
        .call = { request->tool, outer->caller, NULL, outer->services, timer_now(),
                  json_object_get(request->arguments), json_new_object(),
                  json_object_get(request->app), json_get_text(request->app, "id"),
                  .answer_by = outer->answer_by, .is_preview = request->is_preview,
                  .ended = on_ended },
        .done = request->done,
        .owner = request->owner,
    };
    op_begin(&inner->op, slot, inner_free);
    timer_start(&inner->call.step, 0, begin, &inner->call);
}
