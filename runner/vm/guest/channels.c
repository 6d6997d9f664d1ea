#include "runner/vm/guest/channels.h"

#include "runner/vm/relay.h"

static struct link_handlers handlers;

int channels_open(struct link_handlers given) {
    handlers = given;
    relay_open(CHANNELS_PORT_FD, RELAY_GUEST);
    return 0;
}

// The other modules have had their turn, so whatever is new for them takes another.
static void serve(struct channel *channel) {
    struct backlog *outbox = &channel->outgoing;
    if (!channel->owner)
        handlers.greet(channel->owner = outbox);
    size_t waiting = channel->incoming.length;
    if (waiting && !reply_is_congested(outbox))
        links_serve_input(&channel->incoming, outbox, &handlers);
    channel->is_paused = reply_is_congested(outbox);
    if (channel->incoming.length != waiting || channel->is_closed)
        loop_wake_at(0);
}

void channels_turn(void) {
    for (struct channel *channel = relay_channels(), *next; channel; channel = next) {
        next = channel->next;
        serve(channel);
        if (channel->is_closed) {
            handlers.drop(&channel->outgoing);
            relay_disconnect(channel);
        }
    }
    relay_turn();
    for (const struct channel *channel = relay_channels(); channel; channel = channel->next)
        if (channel->is_paused && !reply_is_congested(&channel->outgoing))
            loop_wake_at(0);
}
