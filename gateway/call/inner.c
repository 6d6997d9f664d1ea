#include "gateway/call/inner.h"

#include "base/timer.h"
#include "gateway/call/audit.h"

struct inner {
    struct op op;
    struct call call;
    struct call_record record; // which has `given` while the audit awaits its end
    inner_done *done;
    void *owner;
};

static void inner_free(struct op *op) {
    struct inner *inner = CONTAINER_OF(op, struct inner, op);
    if (inner->record.given)
        audit_call_end(&inner->call, &inner->record, "cancelled", NULL);
    call_clear(&inner->call);
    excerpt_free(&inner->call.output);
    json_object_put(inner->call.arguments);
    json_object_put(inner->call.result);
    entry_free(inner->call.app);
    free(inner);
}

static void on_ended(struct call *call, const struct error *err) {
    struct inner *inner = CONTAINER_OF(call, struct inner, call);
    if (inner->record.given)
        audit_call_end(call, &inner->record, audit_outcome(call, err), err);
    inner->record.given = NULL;
    op_end(&inner->op);
    inner->done(inner->owner, err ? NULL : call->result, err);
    op_free(&inner->op);
}

// The outer call has its own first line in the audit, and must not stop halfway for want of this.
static void begin(void *owner) {
    struct call *call = owner;
    struct inner *inner = CONTAINER_OF(call, struct inner, call);
    if (call->tool->scope != SCOPE_READ && !call->is_preview) {
        inner->record.given = call->arguments;
        crypto_random_hex(call->id, sizeof call->id);
        audit_call_start(call, &inner->record, &(struct error){ 0 });
    }
    call_run(call);
}

void inner_start(const struct call *outer, struct op **slot, const struct inner_request *request) {
    assert(request->tool->scope <= outer->caller->key->scope);
    struct inner *inner = xalloc(sizeof *inner);
    *inner = (struct inner){
        .call = { request->tool, outer->caller, NULL, outer->services, timer_now(),
                  json_object_get(request->arguments), request->input, json_new_object(),
                  entry_copy(request->app), request->app->id, .answer_by = outer->answer_by,
                  .is_preview = request->is_preview, .ended = on_ended },
        .record.part_of = outer->id,
        .done = request->done,
        .owner = request->owner,
    };
    op_begin(&inner->op, slot, inner_free);
    timer_start(&inner->call.step, 0, begin, &inner->call);
}
