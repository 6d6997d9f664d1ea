#include <ev.h>

#include "controller/queue.h"
#include "tests/unit/unit.h"

static void leave_running(struct queue *queue, struct node *key) {
}

static void fail_next_run(struct queue_key *key) {
    while (key->state != KEY_RUNNING)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    queue_done(key, true);
}

TEST(back_off_grows_with_waits_and_not_with_events) {
    struct queue queue = { .limit = 1, .run = leave_running };
    struct queue_key key = { 0 };
    for (int event = 0; event < 10; event++) {
        queue_add(&queue, &key, PRIORITY_NORMAL);
        fail_next_run(&key);
    }
    assert_int_equal(key.retries, 0);
    queue_add(&queue, &key, PRIORITY_NONE);
    assert_int_equal(key.state, KEY_IDLE);
    fail_next_run(&key);
    assert_int_equal(key.retries, 1);
    queue_remove(&key);
    queue_stop(&queue);
}
