#include "runner/vm/guest/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/vm/guest/setup.h"
#include "runner/vm/layout.h"

// musl comes without the kernel's headers, so eBPF's interface is declared here.
struct instruction {
    uint8_t code, destination : 4, source : 4;
    int16_t offset;
    int32_t operand;
};
enum {
    MOVE = 0xbf,
    SET = 0xb7,
    ADD = 0x07,
    LOAD = 0x61,
    STORE = 0x63,
    STORE_16 = 0x6b,
    CLEAR_16 = 0x6a
};
enum { SKIP = 0x05, SKIP_IF = 0x15, SKIP_UNLESS = 0x55, CALL = 0x85, EXIT = 0x95 };
enum { RESULT, ARG1, ARG2, ARG3, ARG4, ARG5, CONTEXT, STACK = 10 };
enum { CONTEXT_ADDRESS = 4, CONTEXT_PORT = 24, CONTEXT_PROTOCOL = 36 };
enum { LOOK_UP_TCP = 84, RELEASE_SOCKET = 86, OWN_NAMESPACE = -1 };
enum { LOAD_PROGRAM = 5, ATTACH_PROGRAM = 8, SOCKET_ADDRESS_PROGRAM = 18, ON_CONNECT_IPV4 = 10 };

static int load_program(const struct instruction *program, size_t count) {
    struct {
        uint32_t type, count;
        uint64_t program, licence;
        uint32_t unused[11], attach_type;
    } request = { SOCKET_ADDRESS_PROGRAM, (uint32_t)count, (uintptr_t)program, (uintptr_t) "MIT",
                  .attach_type = ON_CONNECT_IPV4 };
    return setup_check(syscall(SYS_bpf, LOAD_PROGRAM, &request, sizeof request), "load",
                       "the rule for localhost");
}

// A TCP connection to 127.0.0.1 goes to the app, unless the guest itself listens on that port.
static void redirect_localhost(void) {
    enum { TUPLE = -16, TUPLE_SIZE = 12 }; // two addresses, then two ports
    const struct instruction program[] = {
        { MOVE, CONTEXT, ARG1 },
        { LOAD, ARG2, CONTEXT, CONTEXT_PROTOCOL },
        { SKIP_UNLESS, ARG2, .offset = 19, IPPROTO_TCP },
        { LOAD, ARG2, CONTEXT, CONTEXT_ADDRESS },
        { SKIP_UNLESS, ARG2, .offset = 17, (int32_t)htonl(INADDR_LOOPBACK) },
        // Is there a listener?
        { STORE, STACK, ARG2, TUPLE },
        { STORE, STACK, ARG2, TUPLE + 4 },
        { CLEAR_16, STACK, .offset = TUPLE + 8 },
        { LOAD, ARG2, CONTEXT, CONTEXT_PORT },
        { STORE_16, STACK, ARG2, TUPLE + 10 },
        { MOVE, ARG2, STACK },
        { ADD, ARG2, .operand = TUPLE },
        { SET, ARG3, .operand = TUPLE_SIZE },
        { SET, ARG4, .operand = OWN_NAMESPACE },
        { SET, ARG5 },
        { CALL, .operand = LOOK_UP_TCP },
        { SKIP_IF, RESULT, .offset = 3, 0 },
        // There is.
        { MOVE, ARG1, RESULT },
        { CALL, .operand = RELEASE_SOCKET },
        { SKIP, .offset = 2 },
        // There is none.
        { SET, ARG2, .operand = (int32_t)inet_addr(VM_ADDRESS_HOST) },
        { STORE, CONTEXT, ARG2, CONTEXT_ADDRESS },
        // Either way, the connection is allowed.
        { SET, RESULT, .operand = 1 },
        { EXIT },
    };
    auto_fd loaded = load_program(program, sizeof program / sizeof *program);
    auto_fd cgroup =
        setup_check(open("/sys/fs/cgroup", O_RDONLY | O_CLOEXEC), "open", "the root cgroup");
    const int request[] = { cgroup, loaded, ON_CONNECT_IPV4 };
    setup_check(syscall(SYS_bpf, ATTACH_PROGRAM, request, sizeof request), "attach",
                "the rule for localhost");
}

static void put_address(struct sockaddr *place, const char *text) {
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { inet_addr(text) } };
    memcpy(place, &address, sizeof address);
}

static void raise_interface(int control, const char *name, const char *address, const char *mask) {
    struct ifreq request = { 0 };
    memcpy(request.ifr_name, name, strlen(name));
    request.ifr_flags = IFF_UP;
    setup_check(ioctl(control, SIOCSIFFLAGS, &request), "bring up", name);
    put_address(&request.ifr_addr, address);
    setup_check(ioctl(control, SIOCSIFADDR, &request), "address", name);
    put_address(&request.ifr_netmask, mask);
    setup_check(ioctl(control, SIOCSIFNETMASK, &request), "address", name);
}

static void add_default_route(int control) {
    struct rtentry route = { .rt_flags = RTF_UP | RTF_GATEWAY };
    put_address(&route.rt_dst, "0.0.0.0");
    put_address(&route.rt_genmask, "0.0.0.0");
    put_address(&route.rt_gateway, VM_ADDRESS_HOST);
    setup_check(ioctl(control, SIOCADDRT, &route), "add", "the default route");
}

void guest_network_configure(struct wire_view settings) {
    struct wire_view name = wire_get(settings, TAG_HOST);
    if (name.data)
        setup_check(sethostname(name.data, name.length), "set", "the host's name");
    // As the Engine sets them in a container.
    setup_write_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    setup_write_text("/proc/sys/net/ipv4/ping_group_range", "0 2147483647");
    auto_fd control =
        setup_check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open", "a socket");
    // The rest of 127.0.0.0/8 is the app's. So the Engine's name server is at 127.0.0.11 here too,
    // and the app's own resolv.conf works.
    raise_interface(control, "lo", "127.0.0.1", "255.255.255.248");
    if (!wire_has(settings, TAG_ADDRESS))
        return;
    setup_write_text("/proc/sys/net/ipv4/conf/eth0/route_localnet", "1");
    raise_interface(control, "eth0", VM_ADDRESS_GUEST, VM_NETMASK);
    add_default_route(control);
    redirect_localhost();
}
