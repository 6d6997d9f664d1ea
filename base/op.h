// Asynchronous operations, which end exactly once.
//
// Whoever starts one passes a slot. The slot holds the operation while it runs, and is cleared
// just before its last callback. A start copies its inputs and never calls back before it
// returns; results are lent for the callback alone. After op_cancel no callback runs, so an owner
// cancels its slots and is then free to go. Cancelling does not undo what was already sent.
#pragma once

#include "base/error.h"
#include "base/list.h"

struct op {
    struct op **slot;
    void (*cancel)(struct op *op); // stops the work and frees the operation
};

typedef void op_done(void *owner, const struct error *err); // err is NULL on success

// Accepts an empty slot, and may be called inside any callback.
void op_cancel(struct op **slot);

// For those who implement an operation. op_begin cancels what the slot held.
void op_begin(struct op *op, struct op **slot, void (*cancel)(struct op *op));
void op_end(struct op *op);

// Many operations that wait for one thing. Those who join during a wake wait for the next one.
void waiters_join(struct list *waiters, struct op **slot, op_done *done, void *owner);
void waiters_wake(struct list *waiters, const struct error *err);
