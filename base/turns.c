#include "base/turns.h"

#include "base/text.h"
#include "base/timer.h"

struct turn {
    struct op op;
    struct node node;
    struct turns *turns;
    char *line;
    struct op *start;
    bool has_come;
    void (*begin)(void *owner);
    void *owner;
};

static void admit(const struct turns *turns, const char *line) {
    size_t places = MAX(turns->width, 1);
    list_each (struct turn, turn, &turns->queue) {
        if (!text_is(turn->line, line))
            continue;
        if (!turn->has_come)
            timer_start(&turn->start, 0, turn->begin, turn->owner);
        turn->has_come = true;
        if (!--places)
            return;
    }
}

static void turn_free(struct op *op) {
    struct turn *turn = CONTAINER_OF(op, struct turn, op);
    list_remove(&turn->node);
    op_cancel(&turn->start);
    admit(turn->turns, turn->line);
    free(turn->line);
    free(turn);
}

void turns_wait(struct turns *turns, const char *line, struct op **slot, void (*begin)(void *owner),
                void *owner) {
    struct turn *turn = xalloc(sizeof *turn);
    *turn = (struct turn){ .turns = turns, .line = xstrdup(line), .begin = begin, .owner = owner };
    op_begin(&turn->op, slot, turn_free);
    list_append(&turns->queue, &turn->node);
    admit(turns, line);
}
