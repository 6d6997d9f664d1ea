// Asynchronous operations, which end exactly once.
//
// Whoever starts one passes a slot. The slot holds the operation while it runs, and is cleared
// just before its last callback. A start copies its inputs and never calls back before it
// returns; results are lent for the callback alone. After op_cancel no callback runs, so an owner
// cancels its slots and is then free to go. Cancelling does not undo what was already sent.
#pragma once

#include <assert.h>

#include "base/error.h"
#include "base/list.h"

struct op {
    struct op **slot;
    void (*cancel)(struct op *op); // stops the work and frees the operation
    bool is_held;
};

typedef void op_done(void *owner, const struct error *err); // err is NULL on success

// Accepts an empty slot, and may be called inside any callback.
void op_cancel(struct op **slot);

// For those who implement an operation. op_begin cancels what the slot held. The last callback
// goes between op_end, which clears the slot, and op_free.
void op_begin(struct op *op, struct op **slot, void (*cancel)(struct op *op));
void op_end(struct op *op);
void op_free(struct op *op);

// These go around a callback that is not the last, since the owner may cancel inside it. Between
// them the operation stays in memory. op_release frees it if it has ended, and then returns false.
void op_hold(struct op *op);
bool op_release(struct op *op);

// The `type` whose member `op` this is. Its cancel function shows that it really is one.
#define OP_AS(type, operation, cancel_function)                        \
    ({                                                                 \
        struct op *checked_op = (operation);                           \
        assert(checked_op && checked_op->cancel == (cancel_function)); \
        CONTAINER_OF(checked_op, type, op);                            \
    })

// Many operations that wait for one thing. Those who join during a wake wait for the next one.
void waiters_join(struct list *waiters, struct op **slot, op_done *done, void *owner);
void waiters_wake(struct list *waiters, const struct error *err);
