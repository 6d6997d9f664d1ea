#include "base/op.h"

void op_cancel(struct op **slot) {
    struct op *op = *slot;
    if (op) {
        op_end(op);
        op_free(op);
    }
}

void op_begin(struct op *op, struct op **slot, void (*cancel)(struct op *op)) {
    op_cancel(slot);
    *op = (struct op){ slot, cancel };
    *slot = op;
}

void op_end(struct op *op) {
    if (op->slot)
        *op->slot = NULL;
    op->slot = NULL;
}

void op_free(struct op *op) {
    assert(!op->slot);
    if (!op->is_held)
        op->cancel(op);
}

void op_hold(struct op *op) {
    assert(!op->is_held);
    op->is_held = true;
}

bool op_release(struct op *op) {
    op->is_held = false;
    if (op->slot)
        return true;
    op_free(op);
    return false;
}

struct waiter {
    struct op op;
    struct node node;
    op_done *done;
    void *owner;
};

static void waiter_free(struct op *op) {
    struct waiter *waiter = CONTAINER_OF(op, struct waiter, op);
    list_remove(&waiter->node);
    free(waiter);
}

void waiters_join(struct list *waiters, struct op **slot, op_done *done, void *owner) {
    struct waiter *waiter = xalloc(sizeof *waiter);
    *waiter = (struct waiter){ .done = done, .owner = owner };
    op_begin(&waiter->op, slot, waiter_free);
    list_append(waiters, &waiter->node);
}

void waiters_wake(struct list *waiters, const struct error *err) {
    // Moved to a list of our own, because a callback may free the caller's.
    struct list woken = { 0 };
    list_move_all(waiters, &woken);
    while (woken.first) {
        struct waiter waiter = *list_first(&woken, struct waiter);
        op_cancel(waiter.op.slot);
        waiter.done(waiter.owner, err);
    }
}
