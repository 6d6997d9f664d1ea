// Carries many TCP connections over one stream, for `sidebox forward`. Its near end accepts them on
// the user's machine, and its far end is a job that connects to their targets. Each end is a
// process that does nothing else, and neither trusts the other. docs/api.md has the protocol.
#pragma once

#include <poll.h>

#include "common/wire/frame.h"

enum { TUNNEL_MAX_CONNECTIONS = 256, TUNNEL_MAX_TARGETS = 16 };

enum connection_state {
    CONNECTION_FREE,
    CONNECTION_ASKED, // the far end must answer with tunnel_connect or tunnel_refuse
    CONNECTION_OPEN,
    CONNECTION_CLOSED, // here, but not yet at the other end
};

struct connection {
    enum connection_state state;
    int socket;
    size_t target;
    struct wire_out incoming; // for the socket
    size_t sent;              // and not yet credited to us
    size_t delivered;         // and not yet credited by us
    bool sent_end, heard_end, passed_end;
    bool heard_close, must_reset, cannot_write;
};

// Set the members up to `owner`, and zero the rest. It owns the sockets, but not the stream.
struct tunnel {
    int in, out; // the stream, which must not block
    size_t target_count;
    // Only the near end has this. The reason is the far end's text.
    void (*refused)(void *owner, size_t target, struct wire_view reason);
    void *owner;
    struct wire_out input, output;
    struct connection connections[TUNNEL_MAX_CONNECTIONS];
    size_t first;   // whose turn it is to be read
    bool is_broken; // the other end broke the protocol
};

// Waits until something can be done, or until one of the caller's own descriptors is ready, and
// does it. There may be TUNNEL_MAX_CONNECTIONS of those. Returns false once the stream has ended,
// or the other end has broken the protocol.
bool tunnel_turn(struct tunnel *tunnel, struct pollfd *own, size_t own_count);
// Resets the connections that are left, so that nobody takes the loss for the end of their data.
void tunnel_free(struct tunnel *tunnel);

// For the near end. The second needs room, and takes a socket that does not block.
bool tunnel_has_room(const struct tunnel *tunnel);
void tunnel_open(struct tunnel *tunnel, int socket, size_t target);

// For the far end. The first takes such a socket.
void tunnel_connect(struct connection *connection, int socket);
void tunnel_refuse(struct tunnel *tunnel, struct connection *connection, const char *reason);

// Closes a socket so that its peer gets an error.
void tunnel_reset(int socket);
