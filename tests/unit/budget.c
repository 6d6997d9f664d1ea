#include "common/budget.h"
#include "base/turns.h"
#include "tests/unit/unit.h"

#include <ev.h>
#include <stdio.h>

static size_t take_all(struct budget *budget, const char *key, struct claim *claim) {
    size_t amount = budget->share;
    while (!budget_claim(budget, key, claim, amount))
        amount--;
    return amount;
}

TEST(each_greedy_key_leaves_room_for_the_next) {
    static const size_t shares[] = { 64, 64, 32, 16, 8, 4, 2, 1 };
    struct budget budget = { 64 };
    struct claim claims[COUNT(shares)] = { 0 };
    for (size_t i = 0; i < COUNT(shares); i++) {
        char key[8];
        snprintf(key, sizeof key, "key%zu", i);
        assert_int_equal(take_all(&budget, key, &claims[i]), shares[i]);
        assert_false(budget_has_room(&budget, key, 1));
    }
    for (size_t i = 0; i < COUNT(shares); i++)
        claim_release(&claims[i]);
    assert_int_equal(budget.used, 0);
    assert_null(budget.holdings);
}

TEST(claims_of_one_key_add_up) {
    struct budget budget = { 10 };
    struct claim first = { 0 }, second = { 0 };
    assert_true(budget_claim(&budget, "a", &first, 6));
    assert_false(budget_claim(&budget, "a", &second, 5));
    assert_false(budget_claim(&budget, "a", &second, SIZE_MAX));
    budget_charge(&budget, "a", &second, 5);
    assert_int_equal(claim_total(&first), 11);
    claim_release(&first);
    claim_release(&second);
}

static void count(void *owner) {
    ++*(int *)owner;
}

TEST(a_full_line_holds_up_no_other) {
    struct turns turns = { .width = 2 };
    struct op *slots[4] = { 0 };
    int begun[4] = { 0 };
    for (int i = 0; i < 4; i++)
        turns_wait(&turns, i < 3 ? "busy" : "other", &slots[i], count, &begun[i]);
    while (begun[0] + begun[1] + begun[3] < 3)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    assert_int_equal(begun[2], 0);
    op_cancel(&slots[0]);
    while (!begun[2])
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    for (int i = 0; i < 4; i++)
        op_cancel(&slots[i]);
}
