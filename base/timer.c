#include "base/timer.h"

#include <ev.h>
#include <time.h>

struct timer {
    struct op op;
    ev_timer watcher;
    void (*fire)(void *owner);
    void *owner;
};

double timer_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void timer_free(struct op *op) {
    struct timer *timer = CONTAINER_OF(op, struct timer, op);
    ev_timer_stop(EV_DEFAULT, &timer->watcher);
    free(timer);
}

static void on_due(struct ev_loop *loop, ev_timer *watcher, int events) {
    struct timer timer = *CONTAINER_OF(watcher, struct timer, watcher);
    op_cancel(timer.op.slot);
    timer.fire(timer.owner);
}

void timer_start(struct op **slot, double seconds, void (*fire)(void *owner), void *owner) {
    struct timer *timer = xalloc(sizeof *timer);
    *timer = (struct timer){ .fire = fire, .owner = owner };
    op_begin(&timer->op, slot, timer_free);
    // Overdue, rather than due now, which libev can round up to a millisecond's sleep.
    ev_timer_init(&timer->watcher, on_due, seconds > 0 ? seconds : -1, 0);
    ev_timer_start(EV_DEFAULT, &timer->watcher);
}
