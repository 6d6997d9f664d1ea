// What either end of a tunnel may get from the other. The first byte says which end this is.
#include <sys/socket.h>
#include <unistd.h>

#include "common/tunnel.h"
#include "tests/fuzz/fuzz.h"

enum { TARGETS = 3 };

static void on_refused(void *owner, size_t target, struct wire_view reason) {
    assert(target < TARGETS);
}

// Its peer has said something, and left.
static int open_socket(void) {
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    send(ends[1], "hello", 5, 0);
    close(ends[1]);
    return ends[0];
}

static void answer(struct tunnel *tunnel, struct connection *connection) {
    assert(!tunnel->refused && connection->target < TARGETS);
    if (connection->target)
        tunnel_connect(connection, open_socket());
    else
        tunnel_refuse(tunnel, connection, "no");
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    enum { PIECE = 24 };
    static struct tunnel tunnel;
    int stream[2];
    if (!size || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, stream) < 0)
        return 0;
    tunnel = (struct tunnel){ stream[0], stream[0], TARGETS, *data & 1 ? on_refused : NULL };
    for (size_t target = 0; tunnel.refused && target < TARGETS; target++)
        tunnel_open(&tunnel, open_socket(), target);
    bool goes_on = true;
    for (size_t at = 1; goes_on && at < size; at += PIECE) {
        send(stream[1], data + at, MIN(size - at, PIECE), 0);
        goes_on = tunnel_turn(&tunnel, &(struct pollfd){ -1 }, 1);
        for (size_t i = 0; i < TUNNEL_MAX_CONNECTIONS; i++)
            if (tunnel.connections[i].state == CONNECTION_ASKED)
                answer(&tunnel, &tunnel.connections[i]);
    }
    tunnel_free(&tunnel);
    close(stream[0]);
    close(stream[1]);
    return 0;
}
