#include "runner/network.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/wire/paths.h"
#include "runner/core/loop.h"

// From the kernel's headers, which musl does not ship.
enum { ROUTE_FAMILY = 0, IPV4_ADDRESS_GROUP = 0x10, IPV6_ADDRESS_GROUP = 0x100 };
struct netlink_address {
    sa_family_t family;
    uint16_t padding;
    uint32_t port, groups;
};

static int changes = -1;
static bool expects_address, lost;

static void check_addresses(void) {
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return;
    bool found = false;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        found |= one->ifa_addr && !(one->ifa_flags & IFF_LOOPBACK) &&
                 (one->ifa_addr->sa_family == AF_INET || one->ifa_addr->sa_family == AF_INET6);
    freeifaddrs(all);
    lost = expects_address && !found;
    expects_address |= found;
}

static void on_change(void *unused) {
    char message[4096];
    while (read(changes, message, sizeof message) > 0 || errno == ENOBUFS)
        errno = 0;
    check_addresses();
}

void network_open(void) {
    // Without this, a runner that starts just after its app died would wait for ever.
    struct stat marker;
    expects_address = stat(PATH_EXPECTS_ADDRESS, &marker) == 0 && marker.st_size > 0;

    struct netlink_address groups = { AF_NETLINK, 0, 0, IPV4_ADDRESS_GROUP | IPV6_ADDRESS_GROUP };
    changes = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, ROUTE_FAMILY);
    // gVisor has no such groups, but its sandboxes have no network to lose.
    if (changes >= 0 && bind(changes, (struct sockaddr *)&groups, sizeof groups) < 0)
        descriptor_close(&changes);
    check_addresses();
}

void network_turn(void) {
    loop_watch(&changes, POLLIN, on_change, NULL);
}

bool network_is_lost(void) {
    return lost;
}
