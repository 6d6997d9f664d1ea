#include "runner/vm/host/route.h"

#include "runner/vm/relay.h"

enum { MAX_WAITING_FOR_GUEST = 1 << 20 };

static struct link_handlers local;

// Every link that has been greeted has one.
static struct channel *channel_of(const struct backlog *outbox) {
    struct channel *channel = relay_channels();
    while (channel && channel->owner != outbox)
        channel = channel->next;
    return channel;
}

// The guest says the hello, so that a gateway waits for one that is alive.
static void greet(struct backlog *outbox) {
    relay_connect()->owner = outbox;
}

static void handle(struct sender sender, const struct wire_frame *frame) {
    bool is_local = frame->type == WIRE_PROBE || frame->type == WIRE_LISTENERS ||
                    frame->type == WIRE_WATCH || frame->type == WIRE_ORIGINS;
    if (is_local || frame->type == WIRE_FORGET)
        local.handle(sender, frame);
    if (!is_local)
        wire_put_frame(&channel_of(sender.outbox)->outgoing.bytes, frame->number, frame->type,
                       frame->fields);
}

static bool is_busy(const struct backlog *outbox) {
    const struct channel *channel = channel_of(outbox);
    return channel && backlog_size(&channel->outgoing) > MAX_WAITING_FOR_GUEST;
}

static void drop(struct backlog *outbox) {
    local.drop(outbox);
    if (channel_of(outbox))
        relay_disconnect(channel_of(outbox));
}

struct link_handlers route_open(struct link_handlers given) {
    local = given;
    return (struct link_handlers){ greet, handle, drop, is_busy };
}

// Only whole frames, since our own replies go between them.
static void pass_replies(struct channel *channel, struct backlog *outbox) {
    struct wire_out *replies = &channel->incoming;
    struct wire_frame frame;
    size_t whole = 0;
    long size = 0;
    while (replies->length > whole &&
           (size = wire_read_frame(replies->data + whole, replies->length - whole, WIRE_MAX_REPLY,
                                   &frame)) > 0)
        whole += (size_t)size;
    if (size < 0)
        relay_break();
    wire_append(&outbox->bytes, replies->data, whole);
    wire_drop(replies, whole);
}

void route_turn(void) {
    for (struct channel *channel = relay_channels(); channel; channel = channel->next) {
        channel->is_paused = reply_is_congested(channel->owner);
        if (!channel->is_paused)
            pass_replies(channel, channel->owner);
    }
}
