#include "base/op.h"
#include "tests/unit/unit.h"

static int frees;

static void count_free(struct op *op) {
    frees++;
}

TEST(an_operation_is_freed_once_and_its_slot_cleared) {
    struct op first, second, *slot = NULL;
    frees = 0;
    op_begin(&first, &slot, count_free);
    op_begin(&second, &slot, count_free);
    assert_true(frees == 1 && slot == &second);
    op_cancel(&slot);
    op_cancel(&slot);
    assert_true(frees == 2 && !slot);
}

TEST(a_held_operation_outlives_its_cancel) {
    struct op op, *slot = NULL;
    frees = 0;
    op_begin(&op, &slot, count_free);
    op_hold(&op);
    assert_true(op_release(&op));
    op_hold(&op);
    op_cancel(&slot);
    assert_true(frees == 0 && !slot);
    assert_false(op_release(&op));
    assert_int_equal(frees, 1);
}

struct sleeper {
    struct list *waiters;
    struct op *slot, **to_cancel;
    int wakes;
};

static void wake_and_join_again(void *owner, const struct error *err) {
    struct sleeper *sleeper = owner;
    sleeper->wakes++;
    op_cancel(sleeper->to_cancel);
    waiters_join(sleeper->waiters, &sleeper->slot, wake_and_join_again, sleeper);
}

TEST(a_wake_skips_those_who_join_or_are_cancelled_meanwhile) {
    struct list waiters = { 0 };
    struct sleeper second = { &waiters }, first = { &waiters, .to_cancel = &second.slot };
    waiters_join(&waiters, &first.slot, wake_and_join_again, &first);
    waiters_join(&waiters, &second.slot, wake_and_join_again, &second);
    waiters_wake(&waiters, NULL);
    assert_true(first.wakes == 1 && second.wakes == 0 && waiters.count == 1);
    op_cancel(&first.slot);
}
