#include <ev.h>

#include "controller/queue.h"
#include "tests/unit/unit.h"

static void leave_running(struct queue *queue, struct node *key) {
}

static void end_next_run(struct queue_key *key, enum run_result result) {
    while (key->state != KEY_RUNNING)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    queue_done(key, result);
}

TEST(back_off_grows_with_waits_and_not_with_events) {
    struct queue queue = { .limit = 1, .run = leave_running };
    struct queue_key key = { 0 };
    for (int event = 0; event < 10; event++) {
        queue_add(&queue, &key, PRIORITY_NORMAL);
        end_next_run(&key, RUN_FAILED);
    }
    assert_int_equal(key.retries, 0);
    queue_add(&queue, &key, PRIORITY_NONE);
    assert_int_equal(key.state, KEY_IDLE);
    end_next_run(&key, RUN_FAILED);
    assert_int_equal(key.retries, 1);
    queue_remove(&key);
    queue_stop(&queue);
}

TEST(one_stalled_key_that_recovers_resumes_the_other_stalled_ones) {
    struct queue queue = { .limit = 1, .run = leave_running };
    struct queue_key keys[3] = { 0 };
    for (size_t i = 0; i < COUNT(keys); i++) {
        queue_add(&queue, &keys[i], PRIORITY_NORMAL);
        end_next_run(&keys[i], i < 2 ? RUN_STALLED : RUN_FAILED);
    }
    queue_add(&queue, &keys[0], PRIORITY_NORMAL);
    end_next_run(&keys[0], RUN_DONE);
    assert_int_equal(keys[1].state, KEY_QUEUED);
    assert_int_equal(keys[2].state, KEY_IDLE);
    for (size_t i = 0; i < COUNT(keys); i++)
        queue_remove(&keys[i]);
    queue_stop(&queue);
}
