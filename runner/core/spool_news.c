#include "runner/core/spool_news.h"

enum { MAX_WAITING = 64 };

static struct sender waiting[MAX_WAITING];
static int64_t count; // of the news so far

static void answer(struct sender sender) {
    auto_wire fields = { 0 };
    wire_put_number(&fields, TAG_NEXT, count);
    wire_put_frame(&sender.outbox->bytes, sender.number, WIRE_REPLY, wire_written(&fields));
}

void spool_news_note(void) {
    count++;
    for (struct sender *sender = waiting; sender < waiting + MAX_WAITING; sender++) {
        if (sender->outbox)
            answer(*sender);
        sender->outbox = NULL;
    }
    loop_wake_at(0);
}

void spool_news_await(struct sender sender, struct wire_view request) {
    spool_news_drop_link(sender.outbox);
    if (wire_number(request, TAG_NEXT) != count) {
        answer(sender);
        return;
    }
    struct sender *place = waiting;
    while (place->outbox && place < waiting + MAX_WAITING - 1)
        place++;
    *place = sender;
}

void spool_news_drop_link(const struct backlog *outbox) {
    for (struct sender *sender = waiting; sender < waiting + MAX_WAITING; sender++)
        if (sender->outbox == outbox)
            sender->outbox = NULL;
}
