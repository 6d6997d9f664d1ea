#include "cli/client/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "common/files/descriptor.h"
#include "net/url.h"

// Takes "LOCAL:" from the front, where ":" alone stands for any port. Gives -1 if there is neither.
static long take_local(const char **rest) {
    size_t digits = strspn(*rest, TEXT_DIGITS);
    if ((*rest)[digits] != ':')
        return -1;
    long local = strtol(*rest, NULL, 10);
    *rest += digits + 1;
    return local;
}

int ports_add(struct ports *ports, const char *typed, struct error *err) {
    auto_free char *text = text_lower(text_tidy(typed));
    if (text_ends(text, "/udp"))
        return error_set(err, ERR_INVALID, "only TCP can be forwarded, not %s", text);
    if (text_ends(text, "/tcp")) // as compose and `docker ps` write it
        text[strlen(text) - strlen("/tcp")] = '\0';
    const char *rest = text;
    long local = take_local(&rest);
    auto_free char *target = xformat("%s%s", strchr(rest, ':') ? "" : "localhost:", rest);
    auto_url url = { 0 };
    if (local > UINT16_MAX || strpbrk(target, "/@?#") || !url_parse(target, "tcp", &url) ||
        url.port <= 0)
        return error_set(
            err, ERR_INVALID,
            "'%.100s' must be [LOCAL:][HOST:]PORT, with ports up to 65535: for example "
            "5432, 15432:5432, db:5432 or 15432:db:5432. It always listens on loopback",
            typed);
    if (ports->count == TUNNEL_MAX_TARGETS)
        return error_set(
            err, ERR_INVALID,
            "at most %d ports can be forwarded at once; run a second command for the rest",
            TUNNEL_MAX_TARGETS);
    ports->items[ports->count++] =
        (struct port){ local < 0 ? url.port : (int)local, url_authority(&url) };
    return 0;
}

// Learns the port if it was 0. Returns -1 and sets errno on failure.
static int listen_at(int family, struct port *port) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = { .v6 = { AF_INET6, htons((uint16_t)port->local), .sin6_addr = in6addr_loopback } };
    if (family == AF_INET)
        address.v4 =
            (struct sockaddr_in){ AF_INET, address.v6.sin6_port, { htonl(INADDR_LOOPBACK) } };
    socklen_t size = family == AF_INET ? sizeof address.v4 : sizeof address.v6;
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &size) < 0)
        descriptor_close(&fd);
    else
        port->local = ntohs(address.v4.sin_port);
    return fd;
}

static int add_listener(struct ports *ports, int family, struct port *port) {
    int fd = listen_at(family, port);
    ports->listeners[ports->listener_count++] = (struct pollfd){ fd, POLLIN };
    return fd;
}

int ports_listen(struct ports *ports, struct error *err) {
    for (struct port *port = ports->items; port < ports->items + ports->count; port++) {
        // IPv6 may be off. But if another program has the port there, `localhost` would reach that.
        if (add_listener(ports, AF_INET, port) < 0 ||
            (add_listener(ports, AF_INET6, port) < 0 && errno == EADDRINUSE))
            return error_set(err, ERR_UNAVAILABLE,
                             "cannot listen on port %d: %s. Put another local port first, or 0 for "
                             "any, as in 0:%s",
                             port->local, strerror(errno), port->target);
    }
    return 0;
}

void ports_free(struct ports *ports) {
    for (size_t i = 0; i < ports->count; i++)
        free(ports->items[i].target);
    for (size_t i = 0; i < ports->listener_count; i++)
        descriptor_close(&ports->listeners[i].fd);
}
