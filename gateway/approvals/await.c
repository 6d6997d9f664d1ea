#include "gateway/approvals/await.h"

#include "base/timer.h"
#include "gateway/approvals/approval.h"

struct await {
    struct op op;
    struct approvals *approvals;
    struct await_request request;
    char *id;
    struct digest key;
    struct op *step, *deadline;
};

static void await_free(struct op *op) {
    struct await *await = CONTAINER_OF(op, struct await, op);
    op_cancel(&await->step);
    op_cancel(&await->deadline);
    free(await->id);
    free(await);
}

static void look(void *owner);

static void on_news(void *owner, const struct error *unused) {
    look(owner);
}

// The store answers in order, so no step can slip between this row and the joining.
static void on_row(void *owner, json_object *rows, const struct error *err) {
    struct await *await = owner;
    struct approval approval = approvals_read_loaded(await->approvals, rows);
    if (!err && !text_is(approval.key_digest, await->key.hex))
        err = &approval_not_found;
    if (!err && approval_is_open(&approval) && await->deadline) {
        waiters_join(&await->approvals->followers, &await->step, on_news, await);
        return;
    }
    op_end(&await->op);
    await->request.done(await->request.owner, err ? NULL : &approval, err);
    op_free(&await->op);
}

static void look(void *owner) {
    struct await *await = owner;
    approvals_load(await->approvals, &await->step, await->id, false, on_row, await);
}

void await_start(struct approvals *approvals, struct op **slot,
                 const struct await_request *request) {
    struct await *await = xalloc(sizeof *await);
    *await = (struct await){ .approvals = approvals,
                             .request = *request,
                             .id = xstrdup(request->id),
                             .key = request->key->digest };
    op_begin(&await->op, slot, await_free);
    timer_start(&await->deadline, request->seconds, look, await);
    look(await);
}
