// The local ports of `sidebox forward`, and where each leads.
#pragma once

#include <poll.h>

#include "base/error.h"
#include "common/tunnel.h"

enum { LISTENERS_PER_PORT = 2 }; // for IPv4 and IPv6

// All zeroes is empty.
struct ports {
    size_t count;
    struct port {
        int local;    // 0 asks for any, until it listens
        char *target; // HOST:PORT
    } items[TUNNEL_MAX_TARGETS];
    // Each port's in turn. They do not block, and some may be -1.
    struct pollfd listeners[LISTENERS_PER_PORT * TUNNEL_MAX_TARGETS];
    size_t listener_count;
};

// Reads [LOCAL:][HOST:]PORT.
int ports_add(struct ports *ports, const char *typed, struct error *err);
// On loopback only.
int ports_listen(struct ports *ports, struct error *err);
void ports_free(struct ports *ports);
