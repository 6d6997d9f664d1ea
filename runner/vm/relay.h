// Carries every link over the one serial port between a machine's host and its guest. Each link
// has a channel, which only the host opens and closes. Neither end trusts the other: a channel
// takes no more than its window until its owner has caught up, so a slow one holds up no other.
#pragma once

#include <stdbool.h>

#include "runner/core/loop.h"

struct channel {
    struct channel *next;
    uint32_t number;
    struct backlog outgoing;  // the owner adds to it
    struct wire_out incoming; // and takes from this
    bool is_paused;           // the owner is behind, so the other end gets no credit
    bool is_closed;           // by the host; the guest must then free it
    void *owner;
    size_t sent, received; // since the last credit
};

enum relay_end { RELAY_HOST, RELAY_GUEST };

// Takes the descriptor. The guest's end says at once that it is there.
void relay_open(int port, enum relay_end end);
// Call it after the owners of channels have had their turn.
void relay_turn(void);

struct channel *relay_channels(void);
struct channel *relay_connect(void);
void relay_disconnect(struct channel *channel);

// The guest answers a ping by itself. The second says whether an answer has come since it was last
// called.
void relay_ping(void);
bool relay_was_answered(void);

// The guest says so when it ends by choice. This waits until that has been sent.
void relay_say_goodbye(void);
bool relay_heard_goodbye(void);

// Once the other end has broken the protocol, nothing more is read.
void relay_break(void);
bool relay_is_broken(void);
