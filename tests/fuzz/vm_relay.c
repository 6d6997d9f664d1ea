// What a hostile guest may write to its serial port, as the machine's host reads it.
#include <sys/socket.h>
#include <unistd.h>

#include "runner/vm/host/route.h"
#include "runner/vm/relay.h"
#include "tests/fuzz/fuzz.h"

static void drop_nothing(struct backlog *outbox) {
}

// A gateway must only ever get whole frames.
static void check_whole(struct wire_view rest) {
    struct wire_frame frame;
    while (rest.length) {
        long size = wire_read_frame(rest.data, rest.length, WIRE_MAX_REPLY, &frame);
        assert(size > 0);
        rest = (struct wire_view){ rest.data + size, rest.length - (size_t)size };
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    int port[2];
    struct backlog outbox = { 0 };
    struct link_handlers handlers = route_open((struct link_handlers){ .drop = drop_nothing });
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, port) == 0);
    relay_open(port[0], RELAY_HOST);
    handlers.greet(&outbox);
    relay_channels()->number = 1;
    send(port[1], data, size, MSG_DONTWAIT);
    for (int turn = 0; turn < 4; turn++) {
        relay_turn();
        loop_wake_at(0);
        loop_wait();
        route_turn();
    }
    assert(relay_channels()->owner == &outbox && !relay_channels()->next);
    check_whole(backlog_view(&outbox));
    handlers.drop(&outbox);
    wire_free(&outbox.bytes);
    close(port[1]);
    return 0;
}
