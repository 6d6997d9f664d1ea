#include "base/turns.h"

#include "base/timer.h"

struct turn {
    struct op op;
    struct node node;
    struct op *start;
    void (*begin)(void *owner);
    void *owner;
};

static void give_to_first(const struct list *queue) {
    struct turn *first = queue->first ? list_first(queue, struct turn) : NULL;
    if (first)
        timer_start(&first->start, 0, first->begin, first->owner);
}

static void turn_free(struct op *op) {
    struct turn *turn = CONTAINER_OF(op, struct turn, op);
    const struct list *queue = turn->node.list;
    bool was_first = queue->first == &turn->node;
    list_remove(&turn->node);
    op_cancel(&turn->start);
    free(turn);
    if (was_first)
        give_to_first(queue);
}

void turns_wait(struct turns *turns, struct op **slot, void (*begin)(void *owner), void *owner) {
    struct turn *turn = xalloc(sizeof *turn);
    *turn = (struct turn){ .begin = begin, .owner = owner };
    op_begin(&turn->op, slot, turn_free);
    list_append(&turns->queue, &turn->node);
    if (turns->queue.count == 1)
        give_to_first(&turns->queue);
}
