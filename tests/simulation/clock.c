#include <stdlib.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "tests/simulation/world.h"

struct timer {
    struct op op;
    struct node node;
    struct op *own_slot;
    double due;
    void (*fire)(void *owner);
    void *owner;
};

static struct list timers; // by `due`, and then in the order that they were started
static double now = 1;

double timer_now(void) {
    return now;
}

int64_t clock_time(void) {
    static int64_t last;
    return last = MAX(last + 1, (int64_t)((1e9 + now) * 1000) * 1000000);
}

static void timer_free(struct op *op) {
    struct timer *timer = CONTAINER_OF(op, struct timer, op);
    list_remove(&timer->node);
    free(timer);
}

void timer_start(struct op **slot, double seconds, void (*fire)(void *owner), void *owner) {
    struct timer *timer = xalloc(sizeof *timer);
    *timer = (struct timer){ .due = now + seconds, .fire = fire, .owner = owner };
    op_begin(&timer->op, slot ? slot : &timer->own_slot, timer_free);
    struct node *next = timers.first;
    while (next && CONTAINER_OF(next, struct timer, node)->due <= timer->due)
        next = next->next;
    list_insert(&timers, &timer->node, next);
}

void clock_after(double seconds, void (*fire)(void *owner), void *owner) {
    timer_start(NULL, seconds, fire, owner);
}

static void fire_first(void) {
    struct timer timer = *list_first(&timers, struct timer);
    now = timer.due;
    op_cancel(timer.op.slot);
    timer.fire(timer.owner);
}

void clock_run_for(double seconds) {
    double end = now + seconds;
    while (timers.first && list_first(&timers, struct timer)->due <= end)
        fire_first();
    now = end;
}

void clock_drain(void) {
    while (timers.first)
        fire_first();
}

double dice_between(double least, double most) {
    return least + (most - least) * drand48();
}

bool dice_chance(double probability) {
    return drand48() < probability;
}
